"""The examples in docs/models.md and in the estimators' docstrings."""

import doctest
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from streamnb.estimators import default, textbook

PAGE = Path(__file__).parents[2] / "docs" / "models.md"


def test_the_python_examples():
    failed, tried = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert (failed, tried > 0) == (0, True)


@pytest.mark.parametrize("module", [default, textbook])
def test_the_docstrings(module):
    failed, tried = doctest.testmod(module)
    assert (failed, tried > 0) == (0, True)


def test_the_commands(tmp_path):
    [script] = re.findall(r"```sh\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=env, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout.splitlines()[-1])["label"] == "yes"
