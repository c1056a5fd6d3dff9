from functools import partial
from pathlib import Path

import numpy as np
import pytest

import chernforge
from chernforge.label import evidence
from chernforge.learn.form_factors.bands import model_form_factors
from chernforge.manybody.tensor import tensor_band

JOB = ["--cluster", "3x4", "--particles", "4"]
FLAT = ["ed", "checkerboard", *JOB, "--flat"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def energies(found):
    return np.array([sector["energies"] for sector in found["sectors"]])


def test_all_the_evidence_as_json_and_as_a_table(command):
    options = ["--hall", "--measure", "all", "--overlap", "t2=0.35", "--also", "3x5"]
    found = command(*FLAT, *options, "--json").json
    assert (found["phase"], found["hall"]) == ("fci", pytest.approx(-1 / 3))
    assert np.sum(found["occupation"]["values"]) == pytest.approx(4)
    assert found["quasiholes"]["count"] == 40 and found["charge_gap"] > 0 and 0.9 < found["overlap"] < 1
    assert found["finite_size"]["holds"] and len(found["spectral_flow"]["twists"]) == 25
    table = command(*FLAT, *options).out
    assert all(name in table for name in ("hall", "structure_factor", "pair_correlation", "on 3x5"))


def test_a_reference_without_a_band_withholds_only_the_overlap(command):
    result = command(*FLAT, "--overlap", "t2=0")
    assert result.status == 0 and "withheld: band 0 touches" in result.out and "fci" in result.out


def test_a_chosen_sector_has_ground_states_of_its_own(command):
    model = chernforge.model("checkerboard")
    whole = chernforge.diagonalize(model, "3x6", 6, flat=True, threads=1)
    (momentum,) = {state.sector.momentum for state in whole.ground_states}
    job = partial(
        chernforge.diagonalize, model, "3x6", 6, flat=True, sectors=[whole.sectors[momentum].momentum]
    )
    one = job()
    assert evidence.entanglement(one).gap_at(330)[0] == pytest.approx(whole.entanglement_gap, abs=1e-4)
    assert evidence.occupation(one).values == pytest.approx(evidence.occupation(whole).values, abs=1e-6)
    assert sum(len(levels.energies) > 0 for levels in one.spectrum.sectors) == 1
    assert [len(job(levels=1, degeneracy=size).ground_states) for size in (None, 2)] == [1, 2]
    with pytest.raises(chernforge.InputError, match="all sectors"):
        evidence.charge_gap(one)
    found = command(*FLAT, "--sector", "0,0", "--measure", "all", "--json").json
    assert "structure_factor" in found and "charge_gap" not in found


def test_options_are_the_keys_of_a_study(command):
    options = ["--band", 0, "--band", 1, "--cap", 1, "--bosons", "--twist", "1/4,0", "--no-normal-order"]
    options += ["--interaction", 'kind="shells", onsite=2, strengths=[1]', "--memory", "2GB"]
    found = command("ed", "haldane", "--cluster", "2x3", "--particles", 3, *options, "--json").json
    keys = {"band": [0, 1], "cap": 1, "bosons": True, "twist": (0.25, 0), "normal_order": False}
    keys["interaction"] = {"kind": "shells", "onsite": 2, "strengths": [1]}
    expected = chernforge.diagonalize(chernforge.model("haldane"), "2x3", 3, **keys)
    assert energies(found) == pytest.approx(np.array([sector.energies for sector in expected.sectors]))


@pytest.mark.parametrize(
    "job",
    [
        JOB,
        ["--cluster", "3,1,-1,3", "--particles", "7"],
        ["--cluster", "2x3", "--particles", "3", "--bosons"],
    ],
)
def test_diaghams_files_give_the_spectrum_back(command, job):
    written = command("ed", "checkerboard", "--set", "m=0.3", *job, "--diagham", "out", "--json").json
    files = ["out_interaction.dat", "--tensor", "--dispersion", "out_dispersion.dat"]
    assert energies(command("ed", *files, *job, "--json").json) == pytest.approx(energies(written), abs=1e-10)
    assert np.loadtxt("out_spectrum.dat")[:, 2] == pytest.approx(energies(written).ravel(), abs=0)
    again = command("ed", "checkerboard", *job, "--diagham", "out")
    assert again.status == 2 and "out_interaction.dat exists" in again.err


def test_a_term_is_the_coefficient_of_the_operators_in_their_order(command):
    """c+_a c+_b c_b c_a = n_a n_b, however the file was saved."""
    text = "\ufeff# a comment\r\n\r\n0 0\t0 1  0 1 0 0 ( 1.5, 0 )\r\n0 0 0 1 0 0 0 1 -1e0 # exchanged"
    Path("u.dat").write_text(text, encoding="utf-8")
    found = command("ed", "u.dat", "--tensor", "--cluster", "1x2", "--particles", 2, "--json").json
    assert found["sectors"][1]["energies"] == pytest.approx([2.5])
    tensor = np.zeros((2, 2, 2))
    tensor[0, 1, 1] = 2.5
    result = chernforge.diagonalize(tensor_band("1x2", tensor, [1, 2]), particles=2)
    assert result.sectors[1].energies == pytest.approx([5.5])


def test_a_tensor_needs_its_chern_number_for_a_verdict(command):
    command(*FLAT, "--diagham", "out")
    arguments = ["ed", "out_interaction.dat", "--tensor", *JOB, "--json"]
    assert command(*arguments).json["phase"] == "undetermined"
    assert command(*arguments, "--chern", -1).json["phase"] == "fci"


def test_a_tensor_is_never_a_jain_state(command):
    job = ["--cluster", "3x5", "--particles", 6, "--levels", 1]
    assert command("ed", "landau", *job, "--diagham", "out", "--json").json["phase"] == "fci"
    found = command("ed", "out_interaction.dat", "--tensor", "--chern", -1, *job, "--json").json
    assert found["phase"] == "undetermined" and "needs a model" in found["reason"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 0 0 1 0 1 0 0 1\n0 0 0 1 0 2 0 0 1", "line 2: the term does not conserve momentum"),
        ("0 0 0 4 0 4 0 0 1", "line 1: a momentum lies outside"),
        ("0 0 0 1 0 1 0 0 (nan,0)", "line 1: expected"),
        ("0 0 0 0 0 1 0 0 1 0 0 0 (1,0)", "line 1: expected"),
        ("0 0 0 3 0 1 0 2 1", "not Hermitian"),
        ("# nothing", "holds no line"),
    ],
)
def test_a_bad_tensor_is_refused(command, text, cause):
    Path("u.dat").write_text(text, encoding="utf-8")
    result = command("ed", "u.dat", "--tensor", *JOB)
    assert result.status == 2 and cause in result.err


def test_a_form_factor_file(command):
    samples, _ = model_form_factors(chernforge.model("checkerboard"), {"m": np.array([0.5, 0.0])}, "3x4")
    samples.save("bands.nc")
    arguments = ["ed", "bands.nc", "--particles", 4, "--flat"]
    found = command(*arguments, "--sample", 1, "--chern", -1, "--json").json
    assert found["phase"] == "fci"
    assert energies(found) == pytest.approx(energies(command(*FLAT, "--json").json), abs=1e-6)
    for options, cause in ((["--hall"], "needs a model"), (["--twist", "0,1/2"], "twist needs a model")):
        assert cause in command(*arguments, "--sample", 1, *options).err
    assert "choose a sample" in command(*arguments).err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--hall", "--sector", "0,0"], "all of its sectors"),
        (["--measure", "charge_gap", "--sector", "0,0"], "all sectors"),
        (["--measure", "structure"], "did you mean 'structure_factor'"),
        (["--measure", "quasiholes", "--particles", 5], "no Pauli principle"),
        (["--also", "4x4"], "no whole number on 16 sites"),
        (["--overlap", "t3=1"], "overlap"),
        (["--interaction", "kind=coulomb"], "in quotes"),
        (["--twist", "0.5"], "not two numbers"),
        (["--memory", "lots"], "500MB"),
        (["--memory", "4000"], "with its unit"),
        (["--also", "3,0,3,4"], "must differ from 3x4"),
        (["--memory", "0MB"], "a sector needs"),
        (["--chern", 1], "goes only with"),
        (["--diagham", "out", "--band", 0, "--band", 1], "one band"),
        (["--diagham", "missing/out"], "no folder"),
    ],
)
def test_bad_options_are_refused_with_the_cause(command, options, cause):
    result = command(*FLAT, *options)
    assert result.status == 2 and cause in result.err
