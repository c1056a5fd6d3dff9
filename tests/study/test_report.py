import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure

import chernforge
from chernforge.bands.geometry import quantum_geometry
from chernforge.errors import InputError
from chernforge.manybody.verdict import PHASES
from chernforge.report import plots, words
from chernforge.report.style import class_colour
from chernforge.schema import Table
from chernforge.store.load import load
from chernforge.study import file
from chernforge.study.run import run


def text_of(folder):
    return re.sub(r"<style>.*?</style>|<[^>]*>", "", (folder / "report.html").read_text("utf-8"), flags=re.S)


def test_the_report_is_one_offline_file_that_leads_with_the_answer(cloud, tmp_path):
    document = chernforge.model("haldane", m=1.05).document()
    del document["bonds"]
    model = chernforge.tight_binding(**document | {"name": "<b>mine", "units": {"m": r"$\oops$"}})
    summary = run(cloud | {"title": "<script>alert(1)</script>", "model": model}, tmp_path)
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in html and "<b>" not in html and "&lt;script&gt;" in html
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', html))
    assert html.count("<img") == 6 and "http" not in text_of(tmp_path)
    share = words.percent((load(tmp_path).chern == -1).mean().item())
    assert f"C = -1 in {share}" in summary["answer"][0]
    assert text_of(tmp_path).index(summary["answer"][0]) < text_of(tmp_path).index("Classes")


def test_a_sweep_is_answered_with_its_stretches(tmp_path):
    sweep = {"method": "grid", "axes": {"m": {"start": 2, "stop": -2, "count": 41}}}
    answer = run({"model": {"name": "haldane"}, "sample": sweep}, tmp_path)["answer"]
    assert "Along m, the label is C = -1 from -1 to 1." in answer


def test_a_study_without_any_integer_still_has_a_report(tmp_path):
    summary = run({"model": {"name": "haldane", "set": {"m": 0, "t2": 0}}}, tmp_path)
    assert "could be determined" in summary["answer"][0] and "gapless" in text_of(tmp_path)
    assert summary["answer"][-1].endswith("the bands touch a neighbour.")


def test_a_missing_z2_is_not_called_certified(tmp_path):
    study = {
        "model": {"name": "kane_mele", "knobs": "exchange_z"},
        "sample": [{"method": "grid", "axes": {"exchange_z": [0, 20, 30]}}],
        "topology": {"z2": True},
    }
    assert run(study, tmp_path)["answer"][-2] == "The labels are: 1 certified and 2 undetermined."


def test_a_sample_without_a_verdict_does_not_count_against_a_phase(tmp_path):
    study = {
        "model": {"name": "checkerboard"},
        "sample": [{"method": "points", "points": [{}, {"t2": 0}]}],
        "manybody": {"cluster": [3, 4], "particles": 4},
    }
    assert "found in 1 sample with a verdict, of 2 diagonalized" in run(study, tmp_path)["answer"][0]


@pytest.mark.usefixtures("no_report")
def test_the_diagram_finds_the_axes_that_matter(cloud, tmp_path):
    run(cloud, tmp_path)
    axis = Figure().subplots()
    plots.plot_phase_diagram(axis, tmp_path)
    assert (axis.get_xlabel(), axis.get_ylabel()) == ("m", "t2")
    assert sum(len(line.get_xdata()) for line in axis.lines) == 3000
    with pytest.raises(InputError, match="did you mean 'Re t1'"):
        plots.plot_profile(axis, tmp_path, across="re t1")


@pytest.mark.usefixtures("no_report")
def test_a_grid_is_drawn_as_a_map_whatever_the_order_of_its_values(tmp_path):
    grid = {"method": "grid", "axes": {"m": [2, 0, 0.5], "phi": [1, -1]}}
    run({"model": {"name": "haldane"}, "sample": grid}, tmp_path)
    axis = Figure().subplots()
    plots.plot_phase_diagram(axis, tmp_path)
    assert (axis.collections[0].get_array() - 1).tolist() == [[1, 1, 0], [-1, -1, 0]]


def test_the_path_of_the_bands_visits_both_valleys():
    axis = Figure().subplots()
    plots.plot_bands(axis, chernforge.model("haldane"))
    at_ticks = np.interp(axis.get_xticks(), *axis.lines[1].get_data())
    assert [label.get_text()[0] for label in axis.get_xticklabels()[1:4]] == ["K", "M", "K"]
    assert sorted(at_ticks[[1, 3]]) == pytest.approx(0.6 * np.sqrt(3) + np.array([-0.5, 0.5]))


def test_the_curvature_map_peaks_at_the_valley_with_the_smaller_gap():
    model, axis = chernforge.model("haldane", m=0.9), Figure().subplots()
    plots.plot_curvature(axis, quantum_geometry(model))
    image = axis.collections[0]
    peak = image.get_coordinates().reshape(-1, 2)[image.get_array().argmin()]
    energies = model.energies(peak.data @ np.linalg.inv(model.lattice.reciprocal))
    assert energies[1] == pytest.approx(0.6 * np.sqrt(3) - 0.9)


def test_a_share_is_never_rounded_to_all_or_nothing():
    shown = [words.percent(share) for share in (1, 0.99999, 0.5, 2e-5, 1e-8)]
    assert shown == ["100 %", "over 99.9 %", "50.0 %", "0.002 %", "1e-06 %"]


def test_a_study_may_be_a_stage_alone(tmp_path, monkeypatch):
    module = SimpleNamespace(Settings=Table, check=lambda study: None, run=lambda context: {"found": 1})
    monkeypatch.setitem(sys.modules, "chernforge.study.stages.search", module)
    monkeypatch.setattr(file, "stage_names", lambda: ("search",))
    manybody = {"cluster": [3, 4], "particles": 4}
    summary = run({"model": {"name": "haldane"}, "manybody": manybody, "search": {}}, tmp_path)
    assert (summary["found"], summary["samples"], load(tmp_path).sizes["sample"]) == (1, 0, 0)
    assert "What was run" in text_of(tmp_path)


def test_each_phase_has_a_colour_of_its_own():
    assert len({class_colour(phase) for phase in PHASES}) == len(PHASES)
