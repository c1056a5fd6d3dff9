import sys

import pytest

from chernforge.errors import InputError
from chernforge.formats.model_file import read_model
from chernforge.label.manybody import diagonalize
from chernforge.label.topology import topology, z2
from chernforge.models.catalogue import catalogue_model
from chernforge.study.file import read_study
from chernforge.study.run import run


@pytest.fixture
def summary_of(tmp_path, no_report):
    return lambda study, folder="out", **options: run(study, tmp_path / folder, quiet=True, **options)


def best(summary, label):
    return max((row for row in summary["importance"] if row["label"] == label), key=lambda row: row["score"])


def test_an_empty_table_ranks_parameters_and_writes_prototypes(cloud, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    summary = run(cloud | {"statistics": {}}, tmp_path, quiet=True)
    clear = {row["parameter"] for row in summary["importance"] if row["score"] > 2 * row["noise_floor"]}
    assert clear == {"m", "t2"}
    assert best(summary, -1)["score"] > 5 * best(summary, -1)["noise_floor"] > 0
    assert {row["part"] for row in summary["importance"] if row["parameter"] == "t1"} == {
        "re",
        "im",
        "abs",
        "arg",
    }
    assert [found["label"] for found in summary["prototypes"]] == [0, 1, -1]
    for found in summary["prototypes"]:
        assert found["parameters"].keys() == catalogue_model("haldane").parameters.keys()
        assert isinstance(found["parameters"]["t1"], str)
        assert topology(catalogue_model("haldane", **found["parameters"])).chern == found["label"]
        assert topology(read_model(tmp_path / found["file"])).chern == found["label"]
    assert any("what matters most is" in sentence for sentence in summary["answer"])
    assert "on a ribbon" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_result_does_not_depend_on_the_threads(cloud, summary_of):
    one, two = (summary_of(cloud | {"statistics": {}}, f"out{n}", threads=n) for n in (1, 2))
    assert all(one[key] == two[key] for key in ("importance", "prototypes", "statistics"))


def test_stored_gaps_sort_every_sample_into_insulators_and_metals(cloud, summary_of):
    cloud["sample"][0]["count"] = 400
    summary = summary_of(cloud | {"topology": {"gaps": True}, "statistics": {"draws": 0}})
    sorted_out = {
        entry["label"]: entry["insulators"] + entry["metals"] for entry in summary["statistics"]["insulators"]
    }
    assert sorted_out == {entry["label"]: entry["count"] for entry in summary["classes"]["chern"]}


def test_a_reduced_model_is_written_with_its_ties(examples, summary_of, tmp_path):
    model = read_study(examples / "mertz_haldane.toml").model
    study = {"model": model, "sample": [{"method": "disc", "radius": 2, "count": 8000}], "statistics": {}}
    reduced = summary_of(study)["statistics"]["reduced"][0]
    assert reduced["ties"]["t1_AB_2"] == "t1_AB_1"
    assert (
        read_model(tmp_path / "out" / reduced["file"]).parameters.keys()
        == model.parameters.keys() - reduced["ties"].keys()
    )


def test_one_class_has_a_prototype_and_no_ranking(cloud, tmp_path):
    cloud["model"]["set"] = {"m": 0.0}
    cloud["sample"][0] |= {"radius": 0.1, "count": 100}
    summary = run(cloud | {"statistics": {}}, tmp_path, quiet=True)
    assert summary["importance"] == []
    assert [found["label"] for found in summary["prototypes"]] == [-1]
    assert any("No parameter can be ranked" in sentence for sentence in summary["answer"])


def test_a_study_without_any_class_still_finishes(tmp_path):
    model = {"name": "haldane", "set": {"m": 0, "t2": 0}}
    study = {"model": model, "sample": [{"method": "grid", "axes": {"t1": [1, 2]}}], "statistics": {}}
    summary = run(study, tmp_path, quiet=True)
    assert summary["importance"] == summary["prototypes"] == []


@pytest.mark.filterwarnings("error")
def test_a_complex_parameter_on_a_real_grid_stays_in_its_range(tmp_path):
    axes = {"t1": {"start": 0.5, "stop": 2, "count": 10}, "m": {"start": 0.01, "stop": 2, "count": 30}}
    study = {"model": {"name": "haldane"}, "sample": [{"method": "grid", "axes": axes}], "statistics": {}}
    summary = run(study, tmp_path, quiet=True)
    assert {row["parameter"] for row in summary["importance"] if row["score"] > row["noise_floor"]} == {"m"}
    assert [0.01 <= found["parameters"]["m"] <= 2 for found in summary["prototypes"]] == [True, True]


def test_z2_labels(summary_of):
    samples = [{"method": "box", "ranges": {"m": [0, 0.6], "V": [0, 1]}, "count": 200}]
    study = {
        "model": {"name": "kane_mele"},
        "sample": samples,
        "topology": {"z2": True},
        "statistics": {"draws": 0},
    }
    summary = summary_of(study)
    assert best(summary, 1)["parameter"] == "m"
    assert [z2(catalogue_model("kane_mele", **p["parameters"]), 2).z2 for p in summary["prototypes"]] == [
        0,
        1,
    ]


def test_many_body_labels(summary_of):
    manybody = {"cluster": [3, 5], "particles": 5, "flat": True}
    samples = [{"method": "grid", "axes": {"m": {"start": 0, "stop": 3, "count": 24}}}]
    summary = summary_of(
        {"model": {"name": "checkerboard"}, "sample": samples, "manybody": manybody, "statistics": {}}
    )
    assert best(summary, "fci")["score"] > best(summary, "fci")["noise_floor"]
    (found,) = (found for found in summary["prototypes"] if found["label"] == "fci")
    again = diagonalize(catalogue_model("checkerboard", **found["parameters"]), **manybody)
    assert again.phase == "fci"
    assert again.gap == pytest.approx(found["gap"], abs=1e-5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"statistics": {"label": "phase"}}, r"needs \[manybody\]"),
        ({"statistics": {"label": "z2"}}, "needs z2 = true"),
        ({"statistics": {"dept": 2}}, "did you mean 'depth'"),
        ({"statistics": {}, "sample": []}, "statistics need samples"),
        ({"statistics": {"forest": True}}, r"chernforge\[ml\]"),
    ],
)
def test_bad_settings_are_refused_before_any_work(cloud, change, cause, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(InputError, match=cause):
        read_study(cloud | change)
