import pytest

from rackwise.formats.traces.reader import load_trace


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as the trace `f`."""

    def run(content, **options):
        (tmp_path / "f").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_trace(tmp_path / "f", **options)

    return run
