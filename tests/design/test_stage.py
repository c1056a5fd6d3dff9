import json

import pytest

import chernforge as cf

STUDY = """
[model]
name = "checkerboard"
set = { t2 = 0.15 }

[manybody]
cluster = [3, 4]
particles = 4
flat = true

[design]
starts = 2
steps = 8
"""


def test_a_study_writes_complete_parameters_a_model_file_and_a_report(command, tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    assert command("run", tmp_path / "study.toml", "--out", tmp_path / "out", "--threads", 2).status == 0
    design = json.loads((tmp_path / "out/summary.json").read_text())["design"]
    assert design["parameters"].keys() == cf.model("checkerboard").parameters.keys()
    values = [f"--set={name}={value}" for name, value in design["parameters"].items()]
    for model in (["checkerboard", *values], [tmp_path / "out" / design["file"]]):
        result = command("ed", *model, "--cluster", "3x4", "--particles", 4, "--flat", "--json").json
        assert result["phase"] == "fci" and result["gap"] == pytest.approx(design["checks"][0]["gap"])
    report = (tmp_path / "out/report.html").read_text()
    assert all(
        text in report for text in ("Designed a fractional", "unseen cluster", "interaction / band gap")
    )


def test_the_command_designs_a_band_without_a_cluster(command, tmp_path):
    result = command("design", "kagome", "--target", "flatness", "--starts", 1, "--out", tmp_path, "--json")
    band = cf.topology(cf.model("kagome", **result.json["design"]["parameters"]), band=0)
    assert band.chern == -1 and band.bandwidth < 0.05 * band.direct_gap


def test_the_command_takes_bosons_with_an_interaction_of_their_own(command, tmp_path):
    job = [
        "--cluster",
        "3x4",
        "--particles",
        6,
        "--flat",
        "--bosons",
        "--interaction",
        'kind="shells", onsite=1',
    ]
    search = ["--verify", "3,0,1,4", "--starts", 1, "--steps", 3, "--out", tmp_path, "--json"]
    design = command("design", "kagome", *job, *search).json["design"]
    again = command("ed", tmp_path / design["file"], *job, "--json").json
    assert (again["phase"], again["gap"]) == ("fci", pytest.approx(design["checks"][0]["gap"]))


def test_finding_nothing_is_an_answer(command, tmp_path):
    options = ["--cluster", "3x4", "--particles", 4, "--flat", "--vary", "t1", "--starts", 1]
    result = command("design", "checkerboard", "--set", "t2=0", "--set", "m=1", *options, "--out", tmp_path)
    assert result.status == 0 and "found nothing: no start has an isolated band" in result.out
    assert json.loads((tmp_path / "summary.json").read_text())["design"]["parameters"] is None


def test_a_phase_needs_manybody_and_is_refused_before_the_folder_is_made(command, tmp_path):
    result = command("design", "checkerboard", "--out", tmp_path / "out")
    assert result.status == 2 and "needs a cluster and particles" in result.err
    assert not (tmp_path / "out").exists()
