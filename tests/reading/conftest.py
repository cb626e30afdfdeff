import json

import pytest

from hackrun.sources import formats


@pytest.fixture
def save(tmp_path):
    """Writes lines, of text or as JSON, and gives the path."""

    def write(lines, name="log"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines), "utf-8")
        return path

    return write


@pytest.fixture
def passes(monkeypatch):
    """Gains an item each time that a log is read from its start."""
    made, read = [], formats.read

    def counted(path, *others):
        made.append(path)
        return read(path, *others)

    monkeypatch.setattr(formats, "read", counted)
    return made
