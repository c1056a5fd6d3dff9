"""[learn] through the command line."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import chernforge as cf
from chernforge.errors import InputError
from chernforge.learn.form_factors.experiments import findings
from chernforge.study.run import STAGE_RESULT
from chernforge.study.stages.learn import open_workbench

pytest.importorskip("torch")

SWEEP = "t2 = { start = 0.2, stop = 0.95, count = 16 }"
MANYBODY = "[manybody]\ncluster = [3, 5]\nparticles = 5\nflat = true\nband = 0\n"
QUICK = "seeds = 1\nepochs = 300\ndraws = 40\ngenerated = 2\ndecoders = 2\n"


def study(folder, axes=SWEEP, manybody=MANYBODY, learn=QUICK):
    sample = f'[[sample]]\nmethod = "grid"\naxes = {{ {axes} }}\n'
    (folder / "study.toml").write_text(f'[model]\nname = "checkerboard"\n{sample}{manybody}[learn]\n{learn}')
    return folder / "study.toml"


def learned(folder):
    return json.loads((folder / "summary.json").read_text())["learn"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learn")
    cf.run(study(folder), folder / "out", threads=1)
    return folder / "out"


def test_the_scores_beat_guessing(finished):
    summary = learned(finished)
    assert set(summary["classes"]) == {"fci", "none"}
    assert summary["held_out"] == 4
    for score in ("svm_accuracy", "latent_accuracy", "reconstruction_agreement"):
        assert summary["baselines"]["majority"]["random"] < 0.75 <= summary[score] <= 1
    assert summary["generated"]["truncation"]["phases"] == {"fci": 2}


def test_the_report_draws_the_figures_and_loads_nothing(finished):
    page = (finished / "report.html").read_text()
    for figure in (
        "Figure 1.",
        "Figure 2a.",
        "Figure 2b.",
        "Figure 2c.",
        "Figure 3a.",
        "Figure 4a.",
        "Figure 4b.",
    ):
        assert figure in page
    assert '"type":"scatter3d"' in page
    assert "<script src" not in page


def test_a_finished_study_opens_in_python(finished):
    bench = open_workbench(finished, threads=1)
    assert bench.phases.tolist() == cf.load(finished).phase.values.tolist()
    assert np.allclose(bench.space.points, findings(bench, "samples")["latent"], atol=1e-5)
    with pytest.raises(InputError, match="other phases"):
        findings(replace(bench, phases=bench.phases[::-1]), "samples")


def test_an_interrupted_stage_resumes_with_what_it_had(finished, tmp_path, command):
    out = shutil.copytree(finished, tmp_path / "out")
    kept = [*out.glob("learn-*/vae.safetensors"), *out.glob("learn-common/*/*.nc")]
    stamps = [path.stat().st_mtime_ns for path in kept]
    own = kept[0].parent
    for path in (out / "summary.json", own / "interpolation.npz", own / STAGE_RESULT):
        path.unlink()
    assert command("run", study(tmp_path), "--out", out, "--threads", 1).status == 0
    assert [path.stat().st_mtime_ns for path in kept] == stamps
    assert learned(out) == learned(finished)


def test_a_generated_wave_is_projected_and_joined_to_the_anchor(finished, tmp_path, command):
    out = shutil.copytree(finished, tmp_path / "out")
    bench = open_workbench(out, threads=1)
    # These data hold no wave, so the last candidate is declared one; what follows is labelled anew.
    found = findings(bench, "waves")
    found["phase"][-1], found["entanglement_gap"][-1] = "cdw", 1.0
    bench.files.write_arrays("waves.npz", found)
    for name in ("projected_waves.npz", "twins.npz", "path.npz", "cdw_spectra.npz", STAGE_RESULT):
        bench.files.path(name).unlink()
    assert command("run", study(tmp_path), "--out", out, "--threads", 1).status == 0
    for name in ("projected_waves", "twins"):
        assert findings(bench, name)["row"].tolist() == [len(found["phase"]) - 1]
        assert findings(bench, name)["negativity"] < 1e-5 < found["negativity"][-1]
    assert findings(bench, "path")["phase"][0] == "fci"
    assert np.allclose(findings(bench, "path")["latent"][-1], found["latent"][-1])
    assert learned(out)["physical_wave"] is None
    page = (out / "report.html").read_text()
    assert all(text in page for text in ("Figure 3b.", "Figure 3c.", "No Bloch states were found"))


def test_without_a_wave_further_decoders_are_searched(finished):
    assert learned(finished)["wave"] is None
    bench = open_workbench(finished, threads=1)
    assert findings(bench, "waves")["decoder"] == 1
    assert (bench.decoder(0).vae.recipe.seed, bench.decoder(1).vae.recipe.seed) == (0, 1)


def test_too_few_diagonalized_samples_end_in_a_report_that_says_so(tmp_path, command):
    manybody = f'[topology]\noccupied = 1\n{MANYBODY}where = "t2 < 0.22"\n'
    assert command("run", study(tmp_path, manybody=manybody), "--out", tmp_path / "out").status == 0
    assert learned(tmp_path / "out")["svm_accuracy"] is None
    assert "Nothing was learned" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"manybody": "[topology]\noccupied = 1\n"}, "needs [manybody]"),
        ({"axes": "t2 = [0.2, 0.3]"}, "6 samples or more"),
        ({"axes": "V = [1, 2, 3, 4, 5, 6]"}, "enters H(k)"),
        ({"learn": "latnet = 2"}, "did you mean 'latent'"),
        ({"learn": "anchors = [{ t2 = 0.3 }, { t3 = 0.4 }]"}, "anchors[2]: unknown varied parameter 't3'"),
        ({"manybody": MANYBODY.replace("band = 0", "band = [0, 1]")}, "one band"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, command, changes, cause):
    result = command("run", study(tmp_path, **changes), "--out", tmp_path / "out")
    assert (result.status, (tmp_path / "out").exists()) == (2, False)
    assert cause in " ".join(result.err.split())
