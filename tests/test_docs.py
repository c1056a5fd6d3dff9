"""Every snippet of the manual runs, and every link leads somewhere."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])


def blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page.read_text(encoding="utf-8"))


@each_page
def test_snippets_run(page, tmp_path, monkeypatch, examples, command):
    """A TOML block that starts with `# NAME.toml` is saved, and a console block's commands are run."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(examples, "examples")
    namespace = {"__name__": "__main__"}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "toml":
            assert tomllib.loads(text)
            if name := re.match(r"# (\S+\.toml)\n", text):
                Path(name[1]).write_text(text, encoding="utf-8")
        elif language == "console":
            for line in re.findall(r"(?m)^\$ chernforge (.*)", text):
                result = command(*shlex.split(line, comments=True))
                assert result.status == 0, result.err


@each_page
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)\s]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
