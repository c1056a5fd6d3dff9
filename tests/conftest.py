import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from chernforge.cli import main

# Tests run side by side, where the libraries' own threads would only wait for each other.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture
def command(capsys):
    """Run the command line here; the result has `status`, `out`, `err` and, with --json, `json`."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        answered = "--json" in arguments and stop.value.code == 0
        return SimpleNamespace(
            status=stop.value.code, out=out, err=err, json=json.loads(out) if answered else None
        )

    return run


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="session")
def shared():
    """Third-party files kept beside the checkout; tests that need them skip when they are absent."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("there is no shared folder beside the checkout")
    return folder
