import numpy as np
import pytest

from chernforge.label.topology import topology
from chernforge.learn.statistics import (
    BandLabeller,
    Feature,
    Space,
    conduction,
    decision_tree,
    draw_like,
    equal_distributions,
    forest_importance,
    importance,
    learned_yields,
    pearson,
    product_features,
    prototype,
    reduction,
    surviving_noise,
    tally,
)
from chernforge.models.catalogue import catalogue_model
from chernforge.sampling.plan import sample
from chernforge.study.file import read_study

NEAREST = ["t1_AB_1", "t1_AB_2", "t1_AB_3"]


def labelled(model, samples):
    labeller = BandLabeller(model)
    return tally(samples, labeller.labels(samples)), labeller


def example_cloud(path, count):
    study = read_study(path)
    return labelled(study.model, study.plan.draw(0, count))


@pytest.fixture(scope="module")
def haldane(examples):
    return example_cloud(examples / "mertz_haldane.toml", 200_000)


@pytest.fixture(scope="module")
def generic(examples):
    return example_cloud(examples / "mertz_generic.toml", 40_000)


def test_the_haldane_cloud_has_the_reference_figures(haldane):
    cloud, _ = haldane
    assert [cloud[c].count / cloud.total for c in (0, 1, -1)] == pytest.approx(
        [0.847, 0.113, 0.040], abs=0.003
    )
    rows = {row.feature: row for row in importance(cloud) if row.label == 1}
    assert rows["e_B", "re"].score == pytest.approx(0.32, abs=0.01)
    assert rows["t1_AB_1", "re"].score == pytest.approx(0.035, abs=0.003)
    assert rows["t2_AA_1", "arg"].score == pytest.approx(0.002, abs=0.0007)
    assert rows["t2_AA_1", "arg"].is_significant
    assert not rows["t2_AA_1", "re"].is_significant
    pair = [Feature(name, "re") for name in NEAREST[:2]]
    assert [pearson(cloud, c, pair)[0, 1] for c in (1, -1)] == pytest.approx([0.23, -0.15], abs=0.025)


def test_the_mean_of_a_class_can_have_another_label_but_its_prototype_cannot(haldane):
    cloud, labeller = haldane
    mean = labeller.model.at(cloud.space.samples(cloud[-1].mean[:, None]), 0)
    found = prototype(cloud, -1, labeller)
    assert topology(mean).chern == 1
    assert topology(found.model).chern == -1
    assert not found.mean_is_in_class
    assert found.gaps["indirect_gap"] == pytest.approx(topology(found.model).indirect_gap, rel=0.02)


def test_correlations_choose_the_signs_of_the_reduced_model(haldane):
    cloud, labeller = haldane
    for label, flipped in [(1, False), (-1, True)]:
        reduced = reduction(cloud, label, labeller, 3000)
        signs = [tie.sign for tie in reduced.ties if tie.leader == NEAREST[0]]
        assert len(signs) == 2
        assert (-1 in signs) == flipped
        assert reduced.share > 3 * cloud[label].count / cloud.total
        assert reduced.tally[label].count > 3 * reduced.tally.counts.get(-label, 0)


def test_t1_stops_mattering_once_tied(examples):
    cloud, _ = example_cloud(examples / "mertz_reduced.toml", 20_000)
    rows = [row for row in importance(cloud) if row.label == 1]
    assert not any(row.is_significant for row in rows if row.parameter == "t1")
    assert all(row.is_significant for row in rows if row.part == "im" and row.parameter != "t1")


def test_with_a_sign_flipped_the_other_class_dominates(examples):
    cloud, _ = example_cloud(examples / "mertz_flipped.toml", 5000)
    assert cloud[-1].count > 3 * cloud[1].count


@pytest.mark.parametrize("label", [1, -1])
def test_the_generic_honeycomb_gives_haldanes_model(generic, label):
    cloud, labeller = generic
    assert len(cloud.space.coordinates) == 37
    assert {2, -2, 3, -3} <= cloud.counts.keys()
    found = prototype(cloud, label, labeller)
    values = {name: value for name, value in found.model.parameters.items() if value and name != "V"}
    t1, t2 = values["t1_AB_1"], values["t2_AA_1"]
    haldanes = {f"{name}_{n}": v for name, v in [("t1_AB", t1), ("t2_AA", t2), ("t2_BB", -t2)] for n in "123"}
    assert values == haldanes
    assert t1.imag == t2.real == 0
    assert np.sign(t2.imag) == -label
    assert found.free_numbers == 2


def test_learned_correlations_raise_the_yield_of_insulators(haldane):
    cloud, labeller = haldane
    insulators = conduction(cloud, labeller, 1500).insulators.kept(-1)
    yields = learned_yields(insulators, -1, labeller, 1500)
    assert yields.correlated > 1.5 * yields.independent > 1.5 * cloud[-1].count / cloud.total


def test_a_prototype_stays_within_the_sampled_range():
    model = catalogue_model("haldane")
    samples = sample(model, "box", ranges={"m": [0.7, 1.4], "t2": [0.15, 0.25]}, count=500)
    cloud, labeller = labelled(model, samples)
    for label in (0, -1):
        found = prototype(cloud, label, labeller).model
        assert topology(found).chern == label
        assert 0.7 <= found.parameters["m"] <= 1.4
        assert 0.15 <= found.parameters["t2"] <= 0.25


def test_the_noise_survived_is_the_distance_to_the_phase_boundary():
    model = catalogue_model("haldane", m=0.7)
    space = Space({Feature("m", "re"): (-1.0, 1.0)})
    # The boundary is at m = 1.039.
    assert surviving_noise(model, -1, space, BandLabeller(model), 64) == 0.3


def test_mirrored_distributions_are_tied_and_unequal_ones_are_not():
    real, imaginary = np.random.default_rng(0).uniform(-1, 1, (2, 4, 40_000))
    a, b, c, d = real + 1j * imaginary
    labels = (a.imag + b.imag - c.imag + real[:3].sum(axis=0) - 2 * abs(d)) > 0
    cloud = tally({"a": a, "b": b, "c": c, "d": d}, labels)
    assert [tie.parameter for tie in equal_distributions(cloud, 1, units={"b": "rad"})] == ["c"]
    ties = equal_distributions(cloud, 1)
    assert {tie.parameter: tie.expression for tie in ties} == {"b": "a", "c": "conj(a)"}


def test_draws_keep_the_marginals_and_only_on_request_the_correlations():
    x, noise = np.random.default_rng(0).uniform(0, 1, (2, 3000))
    examples = {"x": x**2, "z": x + 0.2j * noise, "fixed": np.ones(3000)}
    for correlated, expected in [(True, 0.97), (False, 0.0)]:
        drawn = draw_like(examples, 5000, correlated=correlated)
        assert np.median(drawn["x"]) == pytest.approx(0.25, abs=0.03)
        assert np.corrcoef(drawn["x"], drawn["z"].real)[0, 1] == pytest.approx(expected, abs=0.04)
        assert set(drawn["fixed"]) == {1.0}


@pytest.fixture(scope="module")
def corner():
    x, y, idle = np.random.default_rng(0).uniform(-1, 1, (3, 4000))
    return tally({"x": x, "y": y, "idle": idle}, (x > 0.5) & (abs(y) < 0.5))


def test_the_tree_reads_back_the_rule(corner):
    tree = decision_tree(corner, depth=2)
    assert tree.accuracy > 0.99
    assert [line.strip() for line in tree.text().splitlines() if "if" in line] == [
        "if x < 0.5:",
        "if |y| < 0.5:",
    ]


def test_the_forest_ranks_as_the_distances_do(corner):
    pytest.importorskip("sklearn")
    losses = forest_importance(corner).losses
    assert list(losses) == list(dict.fromkeys(row.parameter for row in importance(corner)))
    assert losses["idle"] == pytest.approx(0, abs=0.01)


def test_the_search_finds_a_flux_that_no_single_hopping_shows():
    real, imaginary = np.random.default_rng(0).normal(size=(2, 4, 8000))
    a, b, c, idle = real + 1j * imaginary
    cloud = tally({"a": a, "b": b, "c": c, "idle": idle}, (a * b * c.conj()).imag > 0.3)
    best = product_features(cloud, 1)[0]
    assert best.feature == "Im(a * b * conj(c))"
    assert best.score > 10 * best.best_factor


def test_the_search_reports_nothing_where_no_product_helps():
    x, y = np.random.default_rng(0).uniform(0, 1, (2, 8000))
    assert product_features(tally({"x": x, "y": y}, x + np.sin(1e4 * y) / 3 > 0.5), 1) == []
