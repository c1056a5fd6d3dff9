"""Spectra measured with an independent program; its checkerboard cases agree with DiagHam."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import chernforge
from chernforge.label.manybody import diagonalize

CASES = json.loads(Path(__file__).with_name("reference_spectra.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_reference_case(case):
    name, *assignments = case["model"].split()
    model = chernforge.model(name, **dict(assignment.split("=") for assignment in assignments))
    result = diagonalize(model, case["cluster"], case["particles"], flat=case["flat"])
    tolerance = 1e-8 if name == "checkerboard" else 1e-6 * abs(case["lowest"][0]["energy"])

    energies = np.sort(np.concatenate([sector.energies for sector in result.sectors]))
    assert energies[:8] == pytest.approx([level["energy"] for level in case["lowest"]], abs=tolerance)
    for level in case["lowest"]:
        momentum = [float(Fraction(part)) for part in level["momentum"].split()]
        (sector,) = (sector for sector in result.sectors if np.allclose(sector.momentum, momentum))
        assert np.abs(sector.energies - level["energy"]).min() <= tolerance
        assert sector.residuals.max() < 1e-7 * abs(level["energy"]) + 1e-7
    assert (result.gap, result.splitting) == pytest.approx((case["gap"], case["splitting"]), abs=tolerance)

    if expected := case.get("entanglement"):
        count, levels = expected["levels_below_largest_gap"], result.entanglement.levels
        assert (result.phase, result.entanglement.kept, result.entanglement.count) == (
            "fci",
            expected["kept"],
            count,
        )
        found = levels[[0, count - 1, count]]
        wanted = [expected[key] for key in ("lowest", "gap_from", "gap_to")]
        assert found == pytest.approx(wanted, rel=1e-6 if name == "checkerboard" else 1e-5)
