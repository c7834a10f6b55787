"""A file in a folder that may not be entered is reported as denied, and not as missing."""

import os
from pathlib import Path

import pytest

from streamnb import DatabaseError, Filter
from streamnb.cli.changing import existing


@pytest.fixture
def closed(tmp_path, monkeypatch):
    """A folder that can be listed but not entered. Its mode would not stop root, who runs the tests in CI."""
    (folder := tmp_path / "closed").mkdir()
    (folder / "ann").write_bytes(b"x")

    def refusing(call):
        def refuse(path, *arguments, **options):
            if not isinstance(path, int) and folder in Path(os.fsdecode(path)).parents:
                raise PermissionError(13, "Permission denied", str(path))
            return call(path, *arguments, **options)

        return refuse

    for name in ("stat", "lstat"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    return folder


def test_a_database_out_of_reach_is_not_called_missing(closed):
    with pytest.raises(DatabaseError, match="Permission denied"):
        Filter(closed / "ann", readonly=True)
    with pytest.raises(PermissionError):
        existing(closed / "ann")
