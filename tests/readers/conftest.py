import msgspec
import pytest

from streamnb.readers import ReadOptions, read


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def records():
    """Every record and failure of some paths, as dicts."""

    def records(*paths, **options):
        batches = read(list(map(str, paths)), ReadOptions(**options))
        return [msgspec.to_builtins(r, builtin_types=[bytes]) for batch in batches for r in batch.records]

    return records


@pytest.fixture
def small_limit(monkeypatch):
    """A JSON record may have 1 MiB."""
    for module in ("intake.decoding", "readers.jsonl"):
        monkeypatch.setattr(f"streamnb.{module}.MAX_RECORD_BYTES", 2**20)
