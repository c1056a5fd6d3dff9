import tracemalloc

import numpy as np
import pytest

from chernforge.arrays import Coded
from chernforge.errors import InputError
from chernforge.learn.statistics.accumulators import Tally, tally
from chernforge.learn.statistics.counting import BINS
from chernforge.learn.statistics.dependence import joint_distribution, pearson, redundancy
from chernforge.learn.statistics.distances import bhattacharyya, bins_for, coarsen, noise_floor
from chernforge.learn.statistics.scores import importance
from chernforge.learn.statistics.space import Feature, Space


def cloud(count, seed=0):
    random = np.random.default_rng(seed)
    x, y, u, v, w = random.uniform(-1, 1, (5, count))
    samples = {"a": x, "z": y + 1j * u, "far": -5 + 0.1 * (v + 1j * w)}
    return samples, np.where(x + y > 0.5, 1.0, 0.0)


def part_of(samples, rows):
    return {name: values[rows] for name, values in samples.items()}


def scores(counted, label):
    return {(row.parameter, row.part): row for row in importance(counted) if row.label == label}


def test_histograms_and_moments_agree_with_numpy():
    samples, labels = cloud(20_000)
    counted, inside = tally(samples, labels), part_of(samples, labels == 1)
    space = counted.space
    for feature, counts in zip(space.features, counted[1].histograms, strict=True):
        expected, _ = np.histogram(space.values(feature, inside), BINS, space.limits(feature))
        assert np.array_equal(counts, expected), feature
    assert np.allclose(pearson(counted, 1), np.corrcoef(space.matrix(inside)), atol=1e-10)


def test_the_scores_of_some_classes_leave_out_those_that_are_absent():
    counted = tally(*cloud(2000))
    assert importance(counted, [1, 5]) == importance(counted) != []
    assert importance(counted, [5]) == []


def test_a_narrow_cloud_around_the_negative_axis_resolves_its_phase():
    counted = tally(*cloud(5000))
    assert np.count_nonzero(counted[0].histograms[counted.space.features.index(("far", "arg"))]) > BINS - 5


def test_chunks_merged_in_any_order_give_the_tally_of_the_whole():
    samples, labels = cloud(70_000)
    whole = tally(samples, labels)
    merged = Tally(whole.space)
    for start, stop in [(50_001, 70_000), (0, 7), (7, 50_001)]:
        part = Tally(whole.space)
        part.add(part_of(samples, slice(start, stop)), labels[start:stop], start)
        merged.merge(Tally.from_arrays(part.arrays()))
    assert importance(merged) == importance(whole)
    assert merged.total == 70_000
    assert np.allclose(merged[0].covariance, whole[0].covariance)
    assert np.array_equal(merged.kept(0)["z"], whole.kept(0)["z"])


def test_kept_samples_are_spread_over_an_ordered_stream():
    values = np.linspace(0, 1, 200_000)
    counted = tally({"a": values}, values > 0.9)
    assert np.histogram(counted.kept(most=4000)["a"], 10, (0, 1))[0] == pytest.approx(400, abs=70)


def test_memory_does_not_grow_with_the_stream():
    samples, labels = cloud(100_000)
    counted = Tally(Space.spanning([samples]))
    counted.add(samples, labels)
    tracemalloc.start()
    for _ in range(30):
        counted.add(samples, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counted.total == 3_100_000
    assert peak < 20e6


def test_the_distance_between_two_gaussians_is_its_closed_form():
    labels = np.arange(200_000) % 2
    values = np.random.default_rng(1).normal(size=len(labels)) + labels
    row = scores(tally({"x": values}, labels), 1)["x", "re"]
    assert row.score == pytest.approx(1 / 8, rel=0.03)
    assert row.hellinger == pytest.approx(np.sqrt(1 - np.exp(-row.score)))


@pytest.mark.parametrize(
    "sizes", [(1, 1000), (3, 1000), (5, 5), (20, 20), (40, 9000), (64, 64), (600, 90_000), (9000, 9000)]
)
@pytest.mark.parametrize("width", [1.0, 100.0])
def test_chance_rarely_exceeds_the_noise_floor(sizes, width):
    shares = np.exp(-((np.linspace(-3, 3, BINS) / width) ** 2))
    shares = coarsen(shares / shares.sum(), bins_for(min(sizes), BINS))
    random = np.random.default_rng(2)
    first, second = (random.multinomial(size, shares, 400) for size in sizes)
    distances, floors = bhattacharyya(first, second), noise_floor(first, second)
    assert np.mean(distances > floors) <= 0.01
    if min(sizes) >= 20:
        assert np.median(floors) < 3 * distances.max()


def test_only_the_parameters_that_decide_are_significant():
    rows = scores(tally(*cloud(20_000)), 1)
    assert rows["a", "re"].is_significant
    assert rows["z", "re"].is_significant
    assert not any(rows[key].is_significant for key in [("z", "im"), ("far", "re"), ("far", "arg")])


def test_a_lone_sample_proves_nothing():
    samples, _ = cloud(1000)
    rows = scores(tally(samples, np.arange(1000) == 5), 1)
    assert len(rows) == 10
    assert all(0 < row.score <= row.noise_floor < np.inf for row in rows.values())


def test_disjoint_classes_on_a_grid_have_a_finite_score():
    values = np.linspace(0, 1, 64)
    row = scores(tally({"x": values}, np.where(values > 0.5, "fci", "none")), "fci")["x", "re"]
    assert row.noise_floor < row.score < np.inf


def test_without_a_trivial_class_each_is_compared_with_the_rest():
    samples, labels = cloud(5000)
    counted = tally(samples, 2 * labels - 1)
    assert scores(counted, 1)["a", "re"].score == scores(counted, -1)["a", "re"].score > 0.05
    assert importance(tally(samples, np.ones(5000))) == []


def test_a_constant_parameter_scores_nothing():
    samples, labels = cloud(2000)
    counted = tally({**samples, "c": np.full(2000, 0.3), "o": np.zeros(2000, complex)}, labels)
    assert {row.score for row in importance(counted) if row.parameter in "co"} == {0.0}
    assert np.isnan(pearson(counted, 1, [Feature("a", "re"), Feature("c", "re")])[0, 1])


def test_samples_without_a_label_are_in_no_class():
    samples = {"x": np.arange(4.0)}
    assert tally(samples, np.array([0, np.nan, -1, -1])).counts == {0: 1, -1: 2}
    phases = Coded(np.arange(4), ("skipped", "fci", "undetermined", "none", "cdw"))
    assert tally(samples, phases).counts == {"none": 1, "fci": 1}


def test_redundancy_sees_a_dependence_that_pearson_misses():
    x, y = np.random.default_rng(3).uniform(-1, 1, (2, 5000))
    counted = tally({"x": x, "square": x**2, "y": y}, np.zeros(5000))
    assert abs(pearson(counted, 0)[0, 1]) < 0.05
    assert redundancy(counted, 0)[0, 1] > 0.4
    assert redundancy(counted, 0)[0, 2] < 0.003
    joint = joint_distribution(counted, 0, Feature("x", "re"), Feature("square", "re"))
    assert joint.sum() == pytest.approx(1)
    assert joint[0, 0] == 0 < joint[0, -1]


@pytest.mark.parametrize(
    ("samples", "labels", "cause"),
    [
        ({}, [], "at least one varied parameter"),
        ({"x": [0.0, np.nan]}, [0, 1], "not all finite"),
        ({"x": [0.0, 1.0]}, [0], "2 samples but 1 labels"),
    ],
)
def test_bad_samples_are_refused(samples, labels, cause):
    with pytest.raises(InputError, match=cause):
        tally(samples, labels)
