"""The wheel, away from the checkout and without any extra."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCRIPT = """
import sys

extras = ("torch", "sklearn", "safetensors", "plotly", "dask", "distributed", "dask_jobqueue", "cupy")
sys.modules.update(dict.fromkeys(extras))

import chernforge
from chernforge.study.examples import write_example
from chernforge.study.file import read_study

assert chernforge.__file__.startswith(sys.argv[1])
assert all(getattr(chernforge, name) for name in chernforge.__all__)
assert read_study(write_example("first_look")[0]).plan.count
import chernforge.cli, chernforge.report.plots
chernforge.cli.main(["--help"])
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    builders = pytest.importorskip("hatchling.builders.wheel")
    folder = tmp_path_factory.mktemp("installed")
    (wheel,) = builders.WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def test_the_wheel_holds_every_file_of_the_package_and_the_examples(installed):
    def files(folder):
        paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        return {path.relative_to(folder) for path in paths}

    wanted = files(ROOT / "src" / "chernforge") | {"examples" / path for path in files(ROOT / "examples")}
    assert files(installed / "chernforge") == wanted


def test_the_first_example_is_written_and_read_without_the_checkout_or_an_extra(installed, tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT, str(installed)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(installed)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0 and "Usage" in result.stdout, result.stderr
