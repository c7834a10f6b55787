"""Outside programs that some tests need."""

import os
import shutil

import pytest


def require(name):
    """Return the program's path. Without it a test skips, or fails in CI, where it must be installed."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{name} is not installed")
    return path


def chromium():
    """Its headless shell, if that is installed, opens a page in less than half the time."""
    return shutil.which("chromium-headless-shell") or require("chromium")
