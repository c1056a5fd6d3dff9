import numpy as np
import pytest

from chernforge.formats.open import model


@pytest.mark.parametrize(
    ("arguments", "chern", "status"),
    [
        ("haldane --occupied 1", -1, "certified"),
        ("haldane --band 1", 1, "certified"),
        ("checkerboard", -1, "certified"),
        ("haldane --set m=0 --set t2=0", None, "gapless"),
        ("tmote2 --occupied 1", -1, "converged"),
    ],
)
def test_chern(command, arguments, chern, status):
    result = command("chern", *arguments.split(), "--json").json
    assert (result["chern"], result["status"]) == (chern, status)
    assert (result["direct_gap"] > 0) == (chern is not None)


def test_tables_for_people(command):
    assert command("chern", "haldane").out.split()[:6] == [
        "chern",
        "-1",
        "status",
        "certified",
        "direct_gap",
        "1.078",
    ]
    assert command("z2", "kane_mele").out.split()[:4] == ["z2", "1", "status", "certified"]
    assert command("bands", "haldane", "--set", "m=0", "--k=0,0").out.split()[-2:] == ["-3", "3"]


def test_z2(command):
    result = command("z2", "kane_mele", "--occupied", 2, "--set", "m=1", "--json").json
    assert (result["z2"], result["status"], result["time_reversal_error"]) == (0, "certified", 0)
    assert command("z2", "kane_mele", "--json").json["occupied"] == 2


@pytest.mark.parametrize("name", ["haldane", "tmote2"])
def test_bands(command, name):
    result = command("bands", name, "--k=-0.1,0.2", "--k", "1/3, 2/3, 0", "--json").json
    assert result["energies"] == pytest.approx(model(name).energies([[-0.1, 0.2], [1 / 3, 2 / 3]]))
    assert (np.diff(result["energies"]) >= 0).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bands haldane --k=0.1", "two or three components"),
        ("bands haldane --k=0.1,0.2,0.3", "two-dimensional"),
        ("bands haldane --k=0.1,nan", "not a finite number"),
        ("chern haldane --occupied 3", "from 1 to 2"),
        ("chern tmote2 --occupied 2", "one band at a time"),
        ("z2 kane_mele --occupied 3", "even number"),
        ("z2 tmote2", "tight-binding"),
    ],
)
def test_bad_input_names_its_cause(command, arguments, cause):
    result = command(*arguments.split())
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
