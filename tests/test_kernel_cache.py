import os
import subprocess
import sys

KERNEL = """
from streamnb.jit.decorators import kernel
import helpers
{above}
@kernel
def scaled(n):
    {inside}
    return helpers.times(n)

print(scaled(2), "loaded" if scaled.stats.cache_hits else "compiled")
"""
HELPERS = """
import numpy as np
from streamnb.jit.decorators import loop
FACTORS = np.array([{factor}])
{above}
@loop
def times(n):
    return n {operator} FACTORS[0]
"""


def output(folder):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-B", str(folder / "main.py")]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_a_kernel_is_compiled_again_only_if_what_it_computes_has_changed(tmp_path):
    def run(above="", inside='"""First words."""', factor=3, operator="*"):
        (tmp_path / "main.py").write_text(KERNEL.format(above=above, inside=inside))
        (tmp_path / "helpers.py").write_text(HELPERS.format(above=above, factor=factor, operator=operator))
        return output(tmp_path)

    assert run() == "6 compiled"
    assert run(above="# A comment.\n\nUNUSED = 1", inside='"""Other words."""\n    # And more.') == "6 loaded"
    assert run(factor=4) == "8 compiled"
    assert run(operator="+") == "5 compiled"


def test_a_kernel_whose_helper_has_moved_to_another_module_is_compiled_again(tmp_path):
    """Its cached code would import the module that is gone."""
    (tmp_path / "main.py").write_text(KERNEL.format(above="", inside=""))
    home = tmp_path / "before.py"
    home.write_text(HELPERS.format(above="", factor=3, operator="*"))
    for module, expected in (("before", "6 compiled"), ("after", "6 compiled"), ("after", "6 loaded")):
        home = home.rename(tmp_path / f"{module}.py")
        (tmp_path / "helpers.py").write_text(f"from {module} import times")
        assert output(tmp_path) == expected
