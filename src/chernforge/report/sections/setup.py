"""What was run, so that a reader can run it again."""

from typing import Any

import tomli_w

from chernforge.report.parts import Listing, Section
from chernforge.store.results import MANIFEST, Results

MOST_ROWS = 300


def section(results: Results) -> Section:
    listings = {
        "The study, resolved": results.study,
        "The model at its reference point": results.manifest["model"],
    }
    parts = [Listing(_toml(content), caption, folded=True) for caption, content in listings.items()]
    return Section("What was run", parts)


def _toml(content: dict[str, Any]) -> str:
    text = tomli_w.dumps(_trimmed(content), multiline_strings=True)
    return f"# Null values and rows past {MOST_ROWS} are only in {MANIFEST}.\n{text}"


def _trimmed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _trimmed(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_trimmed(item) for item in value[:MOST_ROWS] if item is not None]
    if isinstance(value, str):
        return "".join(value.splitlines(keepends=True)[:MOST_ROWS])
    return value
