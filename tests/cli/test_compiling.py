"""No kernel is left for a message to compile. Each check runs in a process that has loaded none yet."""

import importlib
import multiprocessing
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from typing import get_args

import pytest
from numba.extending import is_jitted

import streamnb
from streamnb.cli.compiling import JOBS
from streamnb.data.answers import Failure
from streamnb.data.settings import ModelName
from streamnb.engine.engine import Engine
from streamnb.jit.cache import KernelCache
from streamnb.mail.html.properties import PROPERTIES
from streamnb.mail.parser import parse_mail

INSIDE_OTHERS = {
    "streamnb.features.direction.reading_order",
    "streamnb.models.textbook.normals._pooled",
    "streamnb.models.textbook.normals.variance",
}
"""A server calls these only from other kernels, whose cached code includes them."""
MODELS = [{"multiclass": True}, *({"model": name} for name in get_args(ModelName))]


def signatures():
    """For each kernel of the package, the types for which this process has compiled or loaded it."""
    names = [module.name for module in pkgutil.walk_packages(streamnb.__path__, "streamnb.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    return {
        f"{value.__module__}.{value.__name__}": set(value.signatures)
        for module in modules
        for value in vars(module).values()
        if is_jitted(value) and isinstance(value._cache, KernelCache)
    }


def compile_all():
    for job in JOBS:
        job()


def warm_up_all():
    for model in MODELS:
        with Engine(None, model={**model, "memory": 1}) as engine:
            engine.warm_up()


def use_all():
    warm_up_all()
    style = ";".join(f"{name}:{value}" for name in PROPERTIES for value in ("0", "none", "hidden", "red"))
    parse_mail(f"Content-Type: text/html\n\n<style>p{{{style}}}</style><p>text".encode())
    for model in MODELS:
        with streamnb.Filter(None, memory=1, **model) as spam_filter:
            content = {"features": {"size": 1.0, "colour": "red"}} if model.get("model") == "mixed" else {}
            for number, label in enumerate(["spam", "ham", "spam"]):
                text = f"win a prize at a.example, says \u202e{number}"
                record = {"id": str(number), "text": text, "tenant": "a", **content}
                answers = spam_filter.run([record, record | {"label": label}])
                assert not any(isinstance(answer, Failure) for answer in answers)
            spam_filter.score(content.get("features", text), tenant="a", explain=True, teachers=True)
            spam_filter.forget("0", tenant="a")
            spam_filter.search("prize")
            spam_filter.like("1", tenant="a")
            spam_filter.rebuild()


def left_out(prepare):
    """The kernels that it does not load at all, and those that use then needs for other types."""
    prepare()
    before = signatures()
    assert before.keys() > INSIDE_OTHERS
    use_all()
    return {name for name, now in signatures().items() if not now or now != before[name]} - INSIDE_OTHERS


@pytest.mark.parametrize("prepare", [compile_all, warm_up_all])
def test_no_kernel_is_left_out(prepare):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        assert fresh.submit(left_out, prepare).result() == set()
