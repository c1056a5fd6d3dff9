import numpy as np
import pytest
import xarray
from matplotlib.figure import Figure

import chernforge
from chernforge.files import Files
from chernforge.label.manybody import ManyBodySettings, diagonalize
from chernforge.manybody import workspace
from chernforge.report import plots
from chernforge.store.load import load
from chernforge.study import filling
from chernforge.study.file import read_study
from chernforge.study.run import run

SMALL = {"cluster": [3, 4], "particles": 4, "flat": True}


def line(count, **settings):
    sweep = {"method": "grid", "axes": {"m": {"start": 0, "stop": 2, "count": count}}}
    return {"model": {"name": "checkerboard"}, "sample": sweep, "manybody": SMALL | settings}


def test_the_first_example_finds_a_fractional_state(command, examples, tmp_path):
    result = command("run", examples / "first_look.toml", "--out", tmp_path)
    assert result.out.startswith("Found a fractional Chern insulator")
    data, html = load(tmp_path), (tmp_path / "report.html").read_text("utf-8")
    assert (abs(data.chern[data.phase == "fci"]) == 1).all() and (data.phase == "skipped").any()
    assert "entanglement spectrum" in html and "total momentum" in html


@pytest.mark.usefixtures("no_report")
def test_a_condition_picks_the_samples_and_gaps_are_refined_only_where_it_needs_them(tmp_path):
    run(line(11, where="chern != 0 and direct_gap > 1.3"), tmp_path)
    data = load(tmp_path)
    assert np.array_equal(data.direct_gap.notnull(), data.chern != 0)
    picked = (data.chern != 0) & (data.direct_gap > 1.3)
    assert 0 < picked.sum() < (data.chern != 0).sum() and np.array_equal(data.phase != "skipped", picked)
    assert np.array_equal(data.gap.notnull(), picked)
    alone = diagonalize(chernforge.model("checkerboard", m=data.m[1].item()), **SMALL)
    assert data.phase[1] == alone.phase and data.gap[1].item() == pytest.approx(alone.gap, abs=1e-6)


def test_a_condition_that_picks_nothing_says_so(tmp_path):
    assert run(line(2, where="chern > 5"), tmp_path)["answer"][0].startswith("No sample meets")
    assert load(tmp_path).phase.values.tolist() == ["skipped"] * 2 and load(tmp_path).gap.isnull().all()


@pytest.mark.usefixtures("no_report")
def test_a_band_that_touches_is_undetermined_and_the_run_goes_on(tmp_path):
    run(line(1) | {"sample": {"method": "grid", "axes": {"t2": [0.3, 0, 0.29]}}}, tmp_path)
    data = load(tmp_path)
    assert data.phase[1] == "undetermined" and data.phase_reason[1] != "" and data.gap[[0, 2]].notnull().all()


@pytest.mark.usefixtures("no_report")
def test_diagonalization_resumes_with_other_threads(tmp_path, monkeypatch, snapshot):
    def write(files, name, content, real=Files.write_bytes):
        real(files, name, content)
        if name.startswith("manybody"):
            raise KeyboardInterrupt

    study = line(12, where="m < 0.2 or m > 0.6")
    run(study, tmp_path / "whole", threads=2)
    monkeypatch.setattr(workspace, "batch_size", lambda *arguments: 3)
    with monkeypatch.context() as interrupted, pytest.raises(KeyboardInterrupt):
        interrupted.setattr(Files, "write_bytes", write)
        run(study, tmp_path / "out", threads=1)
    assert load(tmp_path / "out").sample.values.tolist() == [0, 1, 2, 3, 4]
    kept = snapshot(tmp_path / "out", "*.nc")
    run(study, tmp_path / "out", threads=2)
    assert kept.items() < snapshot(tmp_path / "out").items()
    resumed, whole = (load(tmp_path / name, ["m", "phase", "gap", "splitting"]) for name in ("out", "whole"))
    xarray.testing.assert_allclose(resumed, whole, atol=1e-6)


def test_the_spectra_mark_the_ground_states_and_the_counted_levels():
    result = diagonalize(chernforge.model("checkerboard"), "3x5", 5, flat=True)
    energies, entanglement = Figure().subplots(2)
    plots.plot_spectrum(energies, result)
    plots.plot_entanglement(entanglement, result)
    assert sum(len(line.get_ydata()) for line in energies.lines[1:]) == 3
    assert len(entanglement.lines[1].get_ydata()) == 75


@pytest.mark.parametrize(
    "interaction", [{"kind": "coulomb", "epsilon": 5}, {"kind": "shells", "strengths": ["V", 0.3]}]
)
def test_the_stored_settings_can_be_read_again(interaction):
    study = read_study(line(2, interaction=interaction, hartree_fock={"above": 1}, twist="0,1/2"))
    assert ManyBodySettings.parse(study.tables()["manybody"]) == study.manybody


@pytest.mark.usefixtures("no_report")
def test_many_small_samples_go_to_processes_and_get_the_labels_of_one_thread(tmp_path, monkeypatch):
    started = []

    def recorded(count, real=filling.process_workers):
        started.append(count)
        return real(count)

    monkeypatch.setattr(filling, "STATES_PER_PROCESS", 1000)
    monkeypatch.setattr(filling, "process_workers", recorded)
    run(line(24), tmp_path / "one", threads=1)
    run(line(24), tmp_path / "two", threads=2)
    one, two = load(tmp_path / "one"), load(tmp_path / "two")
    assert started == [2] and (one.phase == two.phase).all()
    np.testing.assert_allclose(one.gap, two.gap, atol=1e-6)
