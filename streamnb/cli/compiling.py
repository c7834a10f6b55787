"""The compile command: the kernels that other commands compile on first use, all at once."""

import gc
import logging
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from typing import Annotated

import typer
from rich.console import Console


def compile_kernels(
    no_mail: Annotated[bool, typer.Option("--no-mail", help="Leave out those that read mail.")] = False,
) -> None:
    """Compile the kernels now, on several cores, so that the first message need not wait."""
    # The longest comes first. None needs another's kernels.
    jobs = {_features: "text features", _model: "the spam model", _precedents: "the search for copies"} | (
        {} if no_mail else {_mail: "mail and HTML"}
    )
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
    from streamnb.document import Document
    from streamnb.features.extraction import extract
    from streamnb.features.words import words

    extract([Document("sample")])
    words("sample")


def _model() -> None:
    """With made-up features, since real ones would need the kernels of `_features`."""
    import numpy as np

    from streamnb.features.sketch import Hashed, HashedBatch, sketch_all
    from streamnb.models.spam.model import SpamModel
    from streamnb.settings import ModelSettings

    features = np.arange(16, dtype=np.uint32)
    bounds = np.array([0, len(features)])
    sketches, outlines = sketch_all(features, bounds, bounds[1:], np.zeros((1, 2), np.int64))
    x, model = Hashed(features, sketches[0], outlines[0]), SpamModel(ModelSettings(memory=1))
    model.add(x, "spam", 1, model.learn(x, "spam", 1).steps, -1)
    model.is_form(features)
    model.replay(x, "spam", 1)
    model.odds(HashedBatch.of(x))


def _precedents() -> None:
    from streamnb.layers.precedents import warm_up

    warm_up()


def _mail() -> None:
    from streamnb.mail.parsing import warm_up

    warm_up()
