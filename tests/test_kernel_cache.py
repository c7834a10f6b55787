import os
import subprocess
import sys

KERNEL = """
from streamnb.compiled import kernel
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
from streamnb.compiled import loop
FACTORS = np.array([{factor}])
{above}
@loop
def times(n):
    return n {operator} FACTORS[0]
"""


def test_a_kernel_is_compiled_again_only_if_what_it_computes_has_changed(tmp_path):
    def run(above="", inside='"""First words."""', factor=3, operator="*"):
        (tmp_path / "main.py").write_text(KERNEL.format(above=above, inside=inside))
        (tmp_path / "helpers.py").write_text(HELPERS.format(above=above, factor=factor, operator=operator))
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", str(tmp_path / "main.py")]
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert run() == "6 compiled"
    assert run(above="# A comment.\n\nUNUSED = 1", inside='"""Other words."""\n    # And more.') == "6 loaded"
    assert run(factor=4) == "8 compiled"
    assert run(operator="+") == "5 compiled"
