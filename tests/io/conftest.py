import pytest

from gpumod import read_graph


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes exactly as given, and return the path."""

    def save(content, name="file.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, name="file.txt", **options: read_graph(saved(content, name), **options)


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few lines span many blocks."""
    monkeypatch.setattr("gpumod.io.text.lines.BLOCK", 16)
