from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

import chernforge
from chernforge.errors import InputError
from chernforge.sampling.plan import Plan, sample

HALDANE = chernforge.model("haldane")
BLOCKS = [
    {"method": "disc", "radius": 2, "count": 9000, "seed": 3},
    {"method": "box", "ranges": {"m": [-1, 1], "t1": ["0", "1+2j"]}, "count": 50},
    {"method": "grid", "axes": {"V": [1, 2], "phi": {"start": 0, "stop": "pi", "count": 7}}},
    {"method": "points", "points": [{"m": 3}, {"t1": "2j"}]},
]


def test_a_sample_does_not_depend_on_how_the_range_is_cut():
    plan = Plan.of(HALDANE, BLOCKS)
    whole = plan.draw()
    edges = [0, 1, 2, 5, 8200, 9001, 9049, 9051, plan.count - 1, plan.count]
    pieces = [plan.draw(start, stop) for start, stop in pairwise(edges)]
    for name in plan.names:
        assert np.array_equal(whole[name], np.concatenate([piece[name] for piece in pieces]))


def test_a_sample_depends_on_its_seed_and_block_but_not_on_the_count_or_the_order_of_names():
    disc = {"method": "disc", "radius": 1, "count": 5, "vary": ["m", "t1"]}
    first = Plan.of(HALDANE, [disc, disc]).draw()["t1"]
    assert not np.isin(first[:5], first[5:]).any()
    assert np.array_equal(sample(HALDANE, **disc | {"count": 99, "vary": ["t1", "m"]})["t1"][:5], first[:5])
    assert not np.isin(sample(HALDANE, **disc, seed=1)["t1"], first).any()


def test_a_disc_is_uniform_and_its_parameters_independent():
    drawn = sample(HALDANE, "disc", radius=2, count=100_000)
    assert list(drawn) == ["m", "t1", "t2", "phi"]
    offset = (drawn["t1"] - 1) / 2
    uniforms = [abs(offset) ** 2, np.angle(offset) / (2 * np.pi) + 0.5, drawn["m"] / 2 + 0.25]
    assert all(stats.kstest(values, "uniform").pvalue > 1e-3 for values in uniforms)
    assert np.min(uniforms) >= 0 and np.max(uniforms) <= 1
    assert np.corrcoef(uniforms) == pytest.approx(np.eye(3), abs=0.015)


@pytest.mark.parametrize("absolute", [0.3, {"m": 0.3}])
def test_a_parameter_at_zero_moves_only_with_an_absolute_radius(absolute):
    model, disc = HALDANE.set(m=0), {"method": "disc", "radius": 0.5, "count": 2000}
    assert Plan.of(model, [disc]).stuck == ("m",)
    drawn = sample(model, **disc, absolute=absolute)
    assert (abs(drawn["m"]).max(), abs(drawn["t2"] - 0.2).max()) == pytest.approx((0.3, 0.1), rel=0.01)


def test_boxes_grids_and_points_hold_what_they_say():
    box, grid, points = (sample(HALDANE, **block) for block in BLOCKS[1:])
    assert box["t1"].real.max() < 1 < box["t1"].imag.max() < 2 and box["m"].min() < 0
    assert np.array_equal(grid["phi"], np.tile(np.linspace(0, np.pi, 7), 2))
    assert np.array_equal(grid["V"], np.repeat([1, 2], 7))
    assert (points["m"].tolist(), points["t1"].tolist()) == ([3, 0.5], [1, 2j])
    ratios = sample(HALDANE, "grid", axes={"m": {"start": 0.01, "stop": 10, "count": 4, "log": True}})
    assert ratios["m"] == pytest.approx([0.01, 0.1, 1, 10])


def test_the_corners_bound_every_block():
    corners = Plan.of(HALDANE, BLOCKS).corners()
    assert corners["t1"].tolist() == [-1 - 2j, 3 + 2j]
    assert (corners["m"].tolist(), corners["V"].tolist()) == ([-1, 3], [1, 2])


def test_a_resolved_plan_reads_back_as_itself():
    plan = Plan.of(HALDANE, BLOCKS)
    assert Plan.of(HALDANE, [block.model_dump(mode="json") for block in plan.blocks]) == plan


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ({"method": "disk", "count": 1}, "did you mean 'disc'"),
        ({"count": 1}, "'method' is missing"),
        ({"method": "disc", "count": 1}, "'radius' is missing"),
        ({"method": "disc", "count": 0, "radius": 1}, "count"),
        ({"method": "disc", "count": True, "radius": 1}, "count"),
        ({"method": "disc", "count": 1, "radius": -1}, "radius"),
        ({"method": "disc", "count": 1, "radius": float("nan")}, "finite"),
        ({"method": "disc", "count": 1, "radius": 1, "vary": ["T2"]}, "did you mean 't2'"),
        ({"method": "disc", "count": 1, "radius": 1, "vary": []}, "no parameter"),
        ({"method": "box", "count": 1, "ranges": {"m": [0, "1j"]}}, "parameter m: expected a real"),
        ({"method": "grid", "axes": {"m": {"start": 0, "stop": 1, "cout": 2}}}, "unknown key 'cout'"),
        ({"method": "grid", "axes": {"m": {"start": 0, "stop": 1, "count": 2, "log": True}}}, "one sign"),
        ({"method": "grid", "axes": {n: {"start": 0, "stop": 1, "count": 1e9} for n in "mV"}}, "limit"),
    ],
)
def test_a_bad_block_is_refused_with_its_cause(block, cause):
    with pytest.raises(InputError, match=cause):
        Plan.of(HALDANE, [block])


@pytest.mark.parametrize(("vary", "names"), [("t2", ["t2"]), (["t*"], ["t1", "t2"])])
def test_vary_takes_one_name_or_wildcards(vary, names):
    assert list(sample(HALDANE, "disc", vary=vary, radius=1, count=2)) == names


def test_a_cloud_in_which_no_sample_is_hermitian_is_refused():
    quoted = chernforge.tight_binding(lattice="square", parameters={"m": "0.5"}, onsite={"A": "m"})
    with pytest.raises(InputError, match=r"must be real.*in quotes is complex"):
        sample(quoted, "disc", radius=1, count=10)
    assert not sample(quoted, "box", ranges={"m": [0, 1]}, count=10)["m"].imag.any()


def test_a_range_that_would_overflow_is_refused():
    with pytest.raises(InputError, match="m reaches past the limit"):
        sample(HALDANE, "box", ranges={"m": [-1e308, 1e308]}, count=10)


def test_a_name_in_place_of_a_model_is_explained():
    for call in (lambda name: sample(name, "disc", radius=1, count=1), chernforge.quantum_geometry):
        with pytest.raises(InputError, match=r"open it with chernforge\.model"):
            call("haldane")
