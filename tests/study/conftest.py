import pytest
import tomli_w

from chernforge.report import page


@pytest.fixture
def cloud():
    """The content of a small study, for a test to change."""
    return {
        "model": {"name": "haldane", "set": {"m": 1.05}},
        "sample": [{"method": "disc", "vary": ["m", "t1", "t2"], "radius": 2.0, "count": 3000, "seed": 1}],
        "topology": {"occupied": 1},
    }


@pytest.fixture
def saved(tmp_path):
    """Write the content of a study or model to a file."""

    def save(content, name="study.toml"):
        (tmp_path / name).write_text(tomli_w.dumps(content), encoding="utf-8")
        return tmp_path / name

    return save


@pytest.fixture
def no_report(monkeypatch):
    """Drawing takes most of a small study's time."""
    monkeypatch.setattr(page, "render", lambda results: page.Page("", []))


@pytest.fixture
def snapshot():
    """The content and the time of writing of each file under a folder."""
    return lambda folder, pattern="*": {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob(pattern) if path.is_file()
    }
