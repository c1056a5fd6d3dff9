import pytest

import chernforge

JOB = {"model": {"name": "checkerboard"}, "manybody": {"cluster": [3, 4], "particles": 4, "flat": True}}


def test_an_empty_table_and_further_clusters_reach_the_report(tmp_path):
    study = JOB | {"evidence": {"clusters": ["3x5"], "overlap": {"t2": 0.35}}}
    summary = chernforge.run(study, tmp_path, threads=1, quiet=True)
    found = summary["evidence"]
    assert (found["phase"], found["hall"], found["quasiholes"]["count"]) == ("fci", pytest.approx(-1 / 3), 40)
    assert [row["particles"] for row in found["finite_size"]["clusters"]] == [4, 5]
    assert "The verdict fci holds on all 2 clusters" in " ".join(summary["answer"])
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == 8


def test_a_sample_without_a_band_is_reported_and_the_others_get_a_hall_column(tmp_path):
    points = {"method": "points", "points": [{"t2": 0.3}, {"t2": 0.0}]}
    study = JOB | {
        "sample": [points],
        "evidence": {"sample": 1},
        "manybody": JOB["manybody"] | {"hall": True},
    }
    found = chernforge.run(study, tmp_path, threads=1, quiet=True)["evidence"]
    assert found["phase"] == "undetermined" and "touches" in found["reason"]
    assert chernforge.load(tmp_path).hall.values == pytest.approx([-1 / 3, float("nan")], nan_ok=True)


def test_a_measure_that_fails_costs_neither_the_verdict_nor_the_other_measures(tmp_path):
    study = JOB | {"evidence": {"measure": "charge_gap", "overlap": {"t2": 0.0}}}
    found = chernforge.run(study, tmp_path, threads=1, quiet=True)["evidence"]
    assert found["phase"] == "fci" and found["charge_gap"] > 0 and "touches" in found["withheld"]["overlap"]
    assert "overlap is withheld" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        ({"model": JOB["model"], "evidence": {}}, "needs .manybody."),
        (JOB | {"evidence": {"sample": 3}}, "no sample 3"),
        (JOB | {"evidence": {"clusters": [[9, 9]]}}, "cluster 9x9"),
        (JOB | {"model": {"name": "tmote2"}, "evidence": {"overlap": {"theta": 3}}}, "lattices differ"),
    ],
)
def test_a_bad_table_is_refused_before_any_work(tmp_path, study, cause):
    with pytest.raises(chernforge.InputError, match=cause):
        chernforge.run(study, tmp_path / "out", quiet=True)
    assert not (tmp_path / "out").exists()
