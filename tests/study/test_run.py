import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import xarray

import chernforge
from chernforge.errors import ShortOfMemory
from chernforge.label import topology
from chernforge.schema import Table
from chernforge.store.load import load
from chernforge.study import file, filling, progress
from chernforge.study.run import run

pytestmark = pytest.mark.usefixtures("no_report")


def test_a_cloud_has_the_chern_numbers_of_the_closed_form(command, examples, tmp_path):
    result = command("run", examples / "haldane_cloud.toml", "--out", tmp_path, "--json")
    data = load(tmp_path)
    exact = np.where(abs(data.m) < 3 * np.sqrt(3) * abs(data.t2), -np.sign(data.t2), 0)
    assert data.sizes == {"sample": 100_000} and data.t1.dtype == complex
    known = data.chern.notnull().values
    assert known.mean() > 0.9999 and np.array_equal(data.chern[known], exact[known])
    assert result.json == json.loads((tmp_path / "summary.json").read_text())
    counts = {entry["label"]: entry["count"] for entry in result.json["classes"]["chern"]}
    assert counts[-1] == (data.chern == -1).sum() and sum(counts.values()) == 100_000
    assert "disk" in result.err


def test_threads_and_chunks_change_nothing(cloud, tmp_path, monkeypatch):
    run(cloud, tmp_path / "one", threads=1)
    monkeypatch.setattr(filling, "LARGEST_CHUNK", 173)
    run(cloud, tmp_path / "three", threads=3)
    xarray.testing.assert_identical(load(tmp_path / "one"), load(tmp_path / "three"))


def test_a_sample_that_fails_is_stored_as_undetermined(cloud, tmp_path, monkeypatch):
    def fragile(model, samples, settings, device, real=topology.label_topology):
        if (samples["m"] == 0.25).any():
            raise FloatingPointError("no luck")
        return real(model, samples, settings)

    monkeypatch.setattr(topology, "label_topology", fragile)
    cloud["sample"] = [{"method": "points", "points": [{"m": 0}, {"m": 0.25}, {"m": 0, "t2": 0}, {"m": 2}]}]
    summary = run(cloud, tmp_path)
    data = load(tmp_path)
    assert data.status.values.tolist() == ["certified", "undetermined", "gapless", "certified"]
    assert np.array_equal(data.chern, [-1, np.nan, np.nan, 0], equal_nan=True)
    assert {"reason": data.reason.values[1], "count": 1} in summary["reasons"]
    assert "no luck" in data.reason.values[1]


@pytest.mark.parametrize("fault", [IndexError, ValueError, RuntimeError, MemoryError, ShortOfMemory])
def test_a_fault_that_is_not_the_samples_stops_the_run_and_is_not_stored(cloud, tmp_path, monkeypatch, fault):
    def faulty(model, samples, settings, device, real=topology.label_topology):
        if (samples["m"] == 2).any():
            raise fault("not physics")
        return real(model, samples, settings)

    monkeypatch.setattr(filling, "LARGEST_CHUNK", 1)
    cloud["sample"] = [{"method": "grid", "axes": {"m": [0, 0.25, 2]}}]
    with monkeypatch.context() as broken, pytest.raises(fault):
        broken.setattr(topology, "label_topology", faulty)
        run(cloud, tmp_path, threads=1)
    assert load(tmp_path).chern.values.tolist() == [-1, -1]
    run(cloud, tmp_path)
    assert load(tmp_path).chern.values.tolist() == [-1, -1, 0]


def test_a_log_of_a_day_has_few_lines(monkeypatch, capsys):
    minutes = range(24 * 60)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=(60 * n for n in minutes).__next__))
    with progress.shown(quiet=False) as report:
        for minute in minutes:
            report(f"step {minute // 3}", minute % 3, 2)
    assert 24 <= len(capsys.readouterr().err.splitlines()) <= 35


def test_accents_in_paths_need_no_locale(examples, tmp_path):
    (tmp_path / "modèle.toml").write_bytes((examples / "haldane.toml").read_bytes())
    (tmp_path / "étude.toml").write_text('[model]\nfile = "modèle.toml"', encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    arguments = [sys.executable, "-m", "chernforge", "run", "étude.toml", "--out", "résultats"]
    subprocess.run(arguments, cwd=tmp_path, env=ascii_only, check=True, capture_output=True)
    assert "étude" in (tmp_path / "résultats" / "report.html").read_text(encoding="utf-8")


def test_users_are_told_of_a_parameter_that_cannot_move(command, cloud, saved, tmp_path):
    cloud["model"]["set"] = {"m": 0}
    result = command("run", saved(cloud), "--out", tmp_path / "out")
    assert result.status == 0 and "m stays fixed" in result.err and "absolute" in result.err


def test_a_study_without_samples_labels_its_model(tmp_path):
    run({"model": chernforge.model("haldane", phi=-1)}, tmp_path)
    assert load(tmp_path).chern.values.tolist() == [1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"topolgy": {}}, "did you mean 'topology'"),
        ({"topology": {"ocupied": 1}}, "topology: unknown key 'ocupied'"),
        ({"topology": {"occupied": 3}}, "topology: "),
        ({"topology": {"title": "x"}}, "slipped under"),
        ({"sample": [{"method": "points", "points": [{}], "title": "x"}]}, "slipped under the [[sample]]"),
        ({"model": "haldane"}, "model: expected a table"),
        ({"model": {"file": "absent.toml"}}, "absent.toml"),
        ({"model": {"name": "haldane", "set": {"mass": 1}}}, "unknown parameter 'mass'"),
        ({"sample": [{"method": "disc", "radius": 1, "count": 10**12}]}, "of disk"),
        ({"sample": [{"method": "disc", "radios": 1, "count": 1}]}, "sample[1]: unknown key 'radios'"),
        ({"manybody": {"cluster": [3, 4], "particles": 13}}, "manybody: "),
        ({"manybody": {"cluster": [3, 4], "particles": 4, "where": "gap > 0"}}, "manybody.where: gap is"),
    ],
)
def test_bad_input_is_refused_before_the_folder_is_made(command, cloud, saved, tmp_path, change, cause):
    result = command("run", saved(cloud | change), "--out", tmp_path / "out")
    assert result.status == 2 and cause in result.err and not (tmp_path / "out").exists()


def test_a_stage_reuses_the_labels_and_its_own_result(cloud, tmp_path, monkeypatch, snapshot):
    class Settings(Table):
        label: int = -1

    calls = []

    def count(context):
        calls.append(context.settings.label)
        chunks = context.results.chunks(["chern"], size=700)
        found = sum(np.sum(chunk.columns["chern"] == context.settings.label) for chunk in chunks)
        return {"found": found, "again": context.label({"m": np.array([0.0, 2.0])})["chern"]}

    module = SimpleNamespace(Settings=Settings, check=lambda study: None, run=count)
    monkeypatch.setitem(sys.modules, "chernforge.study.stages.tally", module)
    monkeypatch.setattr(file, "stage_names", lambda: ("tally",))
    run(cloud, tmp_path)
    chunks, chern = snapshot(tmp_path, "*.nc"), load(tmp_path).chern
    for label in (-1, 1, -1):
        summary = run(cloud | {"tally": {"label": label}}, tmp_path)
        assert summary["found"] == (chern == label).sum() and summary["again"] == [-1, 0]
    assert calls == [-1, 1] and snapshot(tmp_path, "*.nc") == chunks


def test_a_model_and_a_study_are_not_taken_for_each_other(command, examples, tmp_path):
    assert "a model, not a study" in command("run", examples / "haldane.toml", "--out", tmp_path).err
    assert "a study, not a model" in command("chern", examples / "haldane_cloud.toml").err


def test_a_path_may_be_an_object_or_start_at_home(examples, monkeypatch):
    monkeypatch.setenv("HOME", str(examples))
    study = file.read_study({"model": {"file": examples / "haldane.toml"}})
    assert study.model.document() == chernforge.model("~/haldane.toml").document()
