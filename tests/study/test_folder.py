"""Nothing finished is lost, and nothing is mixed or overwritten."""

import errno
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import xarray

import chernforge
from chernforge.errors import InputError
from chernforge.store.load import load
from chernforge.study import filling
from chernforge.study.run import run

pytestmark = pytest.mark.usefixtures("no_report")

# Small chunks and a slow disk, so that a signal arrives midway, often inside a write.
SLOWED = """
import os, signal, time
from chernforge.cli import main
from chernforge.study import filling
signal.signal(signal.SIGINT, signal.default_int_handler)
filling.LARGEST_CHUNK, os.fsync = 40, lambda file: time.sleep(0.1)
main()
"""


@contextmanager
def running(study, folder):
    """Another process, once it has stored a few more chunks."""
    wanted = len(list(folder.glob("samples/[0-9]*"))) + 3
    arguments = [sys.executable, "-c", SLOWED, "run", study, "--out", folder, "--threads", "2"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            while len(list(folder.glob("samples/[0-9]*"))) < wanted:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.02)
            yield process
        finally:
            process.kill()


def test_a_study_that_is_killed_at_random_moments_resumes(command, cloud, saved, tmp_path, snapshot):
    run(cloud, tmp_path / "whole")
    whole, study, folder, kept = load(tmp_path / "whole"), saved(cloud), tmp_path / "out", {}
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        with running(study, folder) as process:
            second = command("run", study, "--out", folder)
            assert second.status == 2 and "in use" in second.err
            time.sleep(random.uniform(0, 0.2))
            process.send_signal(stop)
            errors = process.communicate()[1]
        if stop == signal.SIGINT:
            assert process.returncode == 130 and "resumes" in errors and "Traceback" not in errors
        assert kept.items() < (kept := snapshot(folder, "[0-9]*.nc")).items()
        partial = load(folder)
        assert not partial.complete and partial.equals(whole.sel(sample=partial.sample))
    assert command("run", study, "--out", folder).status == 0
    assert kept.items() < snapshot(folder).items() and not list(folder.rglob(".unfinished*"))
    xarray.testing.assert_identical(load(folder), whole)


@pytest.mark.parametrize("writes", [0, 1, 3, 6, 7, 8])
def test_a_full_disk_loses_nothing(command, cloud, saved, tmp_path, monkeypatch, snapshot, writes):
    room = iter(range(writes))

    def write(path, content, real=Path.write_bytes):
        if next(room, None) is None:
            real(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        real(path, content)

    monkeypatch.setattr(filling, "LARGEST_CHUNK", 100)
    cloud["sample"][0]["count"] = 500
    study, folder = saved(cloud), tmp_path / "out"
    with monkeypatch.context() as full:
        full.setattr(Path, "write_bytes", write)
        result = command("run", study, "--out", folder, "--threads", 1)
    assert result.status == 1 and "No space left" in result.err and "resumes" in result.err
    kept = snapshot(folder, "*.nc")
    run(study, folder)
    run(study, tmp_path / "whole")
    assert kept.items() <= snapshot(folder).items() and len(kept) >= min(max(writes - 1, 0), 5)
    xarray.testing.assert_identical(load(folder), load(tmp_path / "whole"))


@pytest.mark.parametrize(
    ("change", "table"),
    [
        ({"model": {"name": "haldane", "set": {"m": 1.05, "phi": 1}}}, "model"),
        ({"sample": [{"method": "disc", "vary": ["m", "t1", "t2"], "radius": 2, "count": 3000}]}, "sample"),
        ({"topology": {"band": 1}}, "topology"),
    ],
)
def test_a_different_study_is_refused(cloud, tmp_path, snapshot, change, table):
    run(cloud, tmp_path)
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=rf"different study \(it differs in \[{table}\]\)"):
        run(cloud | change, tmp_path)
    assert snapshot(tmp_path) == before


def test_the_order_of_a_grids_axes_is_part_of_the_study(cloud, tmp_path):
    run(cloud | {"sample": {"method": "grid", "axes": {"m": [0, 1], "t2": [1, 2]}}}, tmp_path)
    with pytest.raises(InputError, match="different study"):
        run(cloud | {"sample": {"method": "grid", "axes": {"t2": [1, 2], "m": [0, 1]}}}, tmp_path)


def test_the_same_study_in_other_words_resumes(cloud, saved, tmp_path, snapshot):
    run(cloud, tmp_path / "out")
    chunks = snapshot(tmp_path / "out", "*.nc")
    document = chernforge.model("haldane", m=1.05).document()
    saved(document | {"name": "mine", "hoppings": document["hoppings"][::-1]}, "mod\u00e8le 2.toml")
    cloud["sample"][0] |= {"vary": ["t2", "t1", "m"], "radius": 2, "count": 3e3}
    study = saved(
        cloud | {"model": {"file": "mod\u00e8le 2.toml"}, "title": "Again", "topology": {}}, "b.toml"
    )
    study.write_bytes(b"\xef\xbb\xbf# A comment\r\n" + study.read_bytes().replace(b"\n", b"\r\n"))
    assert run(study, tmp_path / "out")["title"] == "Again"
    assert snapshot(tmp_path / "out", "*.nc") == chunks


@pytest.mark.parametrize("name", ["report.html", "summary.json", "study.json", "samples"])
def test_foreign_files_are_never_overwritten(cloud, tmp_path, snapshot, name):
    (tmp_path / name).write_text("[1]")
    before = snapshot(tmp_path)
    for out in (tmp_path, tmp_path / name, tmp_path / name / "below"):
        with pytest.raises(InputError):
            run(cloud, out)
    assert snapshot(tmp_path) == before


def test_other_files_may_share_the_folder(cloud, saved, tmp_path):
    assert run(saved(cloud), tmp_path)["samples"] == 3000 and (tmp_path / "study.toml").exists()


def test_a_damaged_chunk_is_named_and_can_be_made_again(cloud, tmp_path):
    run(cloud, tmp_path)
    whole, damaged = load(tmp_path), max(tmp_path.glob("samples/*"))
    damaged.write_bytes(damaged.read_bytes()[:3000])
    with pytest.raises(InputError, match=f"{damaged.name} cannot be read"):
        load(tmp_path)
    damaged.unlink()
    run(cloud, tmp_path)
    xarray.testing.assert_identical(load(tmp_path), whole)


def test_the_lowest_band_by_any_name_is_the_same_study(tmp_path, snapshot):
    study = {"model": {"name": "haldane"}, "topology": {}, "manybody": {"cluster": [2, 3], "particles": 2}}
    run(study, tmp_path)
    chunks = snapshot(tmp_path, "*.nc")
    run(study | {"topology": {"occupied": 1}, "manybody": study["manybody"] | {"band": 0}}, tmp_path)
    assert snapshot(tmp_path, "*.nc") == chunks
