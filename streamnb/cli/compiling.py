"""The compile command: the kernels that other commands compile on first use, all at once."""

import gc
import logging
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from itertools import product
from typing import Annotated, get_args

from rich.console import Console

from streamnb.cli.options import option


def compile_kernels(
    no_mail: Annotated[bool, option("--no-mail", "Leave out the kernels that read mail.")] = False,
) -> None:
    """Compile the kernels now, on several cores, so that the first message need not wait."""
    jobs = {job: name for job, name in JOBS.items() if not (no_mail and job is _mail)}
    console, started = Console(stderr=True, highlight=False), time.monotonic()
    console.print("Compiling kernels. The first time, this takes about half a minute.")
    workers = min(len(jobs), os.cpu_count() or 1)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _prepare) as pool:
        running = {pool.submit(job): name for job, name in jobs.items()}
        with console.status("Compiling"):
            for count, done in enumerate(as_completed(running), 1):
                done.result()
                console.print(
                    f"  {count}/{len(jobs)} {running[done]}, after {time.monotonic() - started:.0f} s"
                )


def _prepare() -> None:
    logging.getLogger("streamnb").setLevel(logging.ERROR)  # hides the notice that kernels are compiling
    gc.disable()  # Collecting would go through the compiler's objects again and again.


def _features() -> None:
    from streamnb.features.warming import warm_up

    warm_up()


def _models() -> None:
    from streamnb.data.settings import ModelName, ModelSettings
    from streamnb.models.catalog import create_model

    for name, multiclass in product(get_args(ModelName), (False, True)):
        create_model(ModelSettings(model=name, multiclass=multiclass, memory=1)).warm_up()


def _precedents() -> None:
    from streamnb.layers.precedents import warm_up

    warm_up()


def _mail() -> None:
    from streamnb.mail.parser import warm_up

    warm_up()


JOBS = {
    _features: "text features",
    _mail: "mail and HTML",
    _models: "the models",
    _precedents: "the search for copies",
}
"""The longest comes first. None needs another's kernels."""
