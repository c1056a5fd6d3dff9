import numpy as np
import pytest
from twins.berry import model_of

from chernforge.bands.invariants.ribbon import ribbon_spectrum
from chernforge.bands.invariants.wilson import wilson_loop
from chernforge.errors import InputError
from chernforge.formats.open import model


@pytest.mark.parametrize(("mass", "chern"), [(0.5, -1), (1.5, 0)])
def test_wannier_centres_wind_by_the_chern_number(mass, chern):
    for along, sign in ((1, -1), (2, 1)):
        centres = np.unwrap(
            wilson_loop(model("haldane", m=mass), points=41, along=along).centres[:, 0], period=1
        )
        assert centres[-1] - centres[0] == pytest.approx(sign * chern, abs=1e-9)


def test_a_dimer_is_centred_on_its_bond():
    dimers = model_of({(1, 0): [[0, 0], [1, 0]]}, positions=[[0.1, 0], [0.6, 0]])
    assert wilson_loop(dimers, points=2).centres == pytest.approx(0.85)


def test_kramers_partners_share_a_centre_on_invariant_lines():
    start, between, middle = wilson_loop(model("kane_mele"), points=5).centres[:3]
    assert np.ptp(start) < 1e-6 and np.ptp(middle) < 1e-6 < np.ptp(between)


def test_a_loop_through_a_dirac_point_has_no_centre():
    centres = wilson_loop(model("haldane", m=0, t2=0), points=7).centres[:, 0]
    assert np.flatnonzero(np.isnan(centres)).tolist() == [2, 4]


@pytest.mark.parametrize("along", [1, 2])
def test_each_edge_of_a_chern_insulator_carries_one_chiral_mode(along):
    ribbon = ribbon_spectrum(model("haldane", m=0), width=16, points=61, along=along)
    slopes = []
    for side in (-1, 1):
        point, state = np.nonzero((abs(ribbon.energies) < 0.5) & (side * ribbon.edge > 0.8))
        assert len(point) == len(set(point)) > 3
        slopes.append(np.polyfit(ribbon.k[point], ribbon.energies[point, state], 1)[0])
    assert slopes[0] == pytest.approx(-slopes[1]) and abs(slopes[0]) > 1
    assert abs(ribbon_spectrum(model("haldane", m=2), width=16, points=31, along=along).energies).min() > 0.5


def test_a_ribbon_of_the_square_lattice_has_standing_waves():
    ribbon = ribbon_spectrum(model_of({(1, 0): [[1j]], (0, 1): [[0.5]]}), width=5, points=9)
    across = np.cos(np.pi * np.arange(5, 0, -1) / 6)
    assert ribbon.energies == pytest.approx(across - 2 * np.sin(2 * np.pi * ribbon.k)[:, None], abs=1e-9)


@pytest.mark.parametrize(
    ("options", "cause"), [({"width": 0}, "width"), ({"along": 0}, "along"), ({"width": 10**7}, "memory")]
)
def test_bad_ribbons_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        ribbon_spectrum(model("haldane"), **options)
