"""The CUDA path against that of the CPU. test_cuda.py runs this file in the simulator, and on a card."""

import sys
from collections import Counter

import numpy as np
import pytest
from numba import cuda
from twins.many_body import random_band

from chernforge import cuda_runtime
from chernforge.bands.invariants.harmonics import family_of
from chernforge.bands.invariants.two_band import cuda_degree
from chernforge.errors import ShortOfMemory
from chernforge.files import Files
from chernforge.formats.open import model
from chernforge.label.manybody import ManyBodySettings, label_manybody
from chernforge.label.topology import TopologySettings, label_topology
from chernforge.lattice.cluster import Cluster
from chernforge.manybody import cuda_operator, eigensolver, lanczos, recurrence, sizes, workspace
from chernforge.manybody.cuda_operator import CudaOperator
from chernforge.manybody.cuda_product import scatter_product
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.operator import Operator, Tables
from chernforge.manybody.recurrence import Checkpoint, Recurrence, Start
from chernforge.manybody.sector import Sector
from chernforge.manybody.space import Space
from chernforge.store.load import load

# The simulator polls for the threads at a barrier, each time for as long as it may keep Python's lock.
sys.setswitchinterval(1e-5)

TWO = (False, False)
SPACES = {
    "fermions": Space(Cluster.of("3,1,-1,3"), 4),
    "two particles": Space(Cluster.of("2x3"), 2),
    "holes": Space(Cluster.of("2x5"), 7),
    "bosons": Space(Cluster.of("2x3"), 5, bosons=True),
    "one site": Space(Cluster.of("1x1"), 3, True, TWO, 0, TWO),
    "capped": Space(Cluster.of("2x3"), 4, up=TWO, higher=(False, True), cap=1),
    "spin": Space(Cluster.of("2x3"), 4, up=(True, False), particles_up=3, higher=TWO),
    "more pairs than a thread holds": Space(Cluster.of("1x2"), 2, True, (False,) * 6, 0, (False,) * 6),
}
STUDY = """
[model]
name = "checkerboard"
[[sample]]
method = "disc"
vary = ["t2"]
radius = 0.3
count = 2
[topology]
[manybody]
cluster = [3, 3]
particles = 3
flat = true
"""


@pytest.fixture
def launched(monkeypatch):
    """Counts launches by kernel, and the steps by lanes. Tiny sectors go to the card as large ones do."""
    counts = Counter()

    def counting(kernel, work, *arguments):
        counts[kernel.__name__] += 1
        cuda_runtime.launch(kernel, work, *arguments)

    def counting_together(kernel, work, lanes, *arguments):
        *_, page, _, _ = arguments
        counts.update({kernel.__name__: 1, "steps": len(page), f"{lanes} lanes": len(page)})
        cuda_runtime.launch_together(kernel, work, lanes, *arguments)

    monkeypatch.setattr(cuda_operator, "launch", counting)
    monkeypatch.setattr(cuda_operator, "launch_together", counting_together)
    monkeypatch.setattr(cuda_degree, "launch", counting)
    monkeypatch.setattr(eigensolver, "_DENSE_DIMENSION", 0)
    return counts


def problem(space, count=1):
    bands = [random_band(space.cluster, seed, space.flavours, up=space.up) for seed in range(count)]
    hamiltonians = [band_hamiltonian(band, space) for band in bands]
    sector = Sector(hamiltonians[0].space, space.cluster.sites - 1)
    vectors = np.random.default_rng(0).normal(size=(count, sector.dimension, 2)) @ [1, 1j]
    return Tables(sector), [hamiltonian.reduced[2] for hamiltonian in hamiltonians], vectors


def advanced(operator, starts, steps, checkpoint=None):
    made = Recurrence(operator, starts, (), checkpoint)
    while made.steps < steps:
        made.advance(steps)
    return made


@pytest.mark.parametrize("keeps_table", [False, True])
@pytest.mark.parametrize("name", SPACES)
def test_products_equal_those_of_the_cpu(name, keeps_table):
    tables, matrices, (vector,) = problem(SPACES[name])
    expected = Operator(tables, matrices, np.complex128).times(vector)
    assert np.linalg.norm(expected) > 0.1
    found = CudaOperator(tables, matrices, np.complex128, keeps_table).times(vector)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("keeps_table", [False, True])
def test_each_lane_has_the_recurrence_of_the_cpu_whatever_its_size(keeps_table):
    tables, matrices, vectors = problem(SPACES["fermions"], 3)
    excluded = np.linalg.qr(vectors[::-1].T).Q.T
    starts = [
        Start(1e-12 * vectors[0], []),
        Start(0 * vectors[1], []),
        Start(1e12 * vectors[0], excluded[:2]),
    ]
    found = advanced(CudaOperator(tables, matrices, np.complex64, keeps_table), starts, 9)
    for lane, (matrix, start) in enumerate(zip(matrices, starts, strict=True)):
        expected = advanced(Operator(tables, [matrix], np.complex128), [start], 9)
        np.testing.assert_allclose(found.coefficients(lane), expected.coefficients(0), rtol=0, atol=1e-5)
        np.testing.assert_allclose(found.norms[lane, 0], expected.norms[0, 0], rtol=1e-6)
    assert found.exhausted.tolist() == [False, True, False]


def test_a_page_takes_one_launch_and_stops_where_a_lane_is_exhausted(launched):
    tables, matrices, _ = problem(SPACES["two particles"])
    made = Recurrence(CudaOperator(tables, matrices, np.complex128, False), [Start(0, [])], (), None)
    made.advance(100)
    assert made.steps == tables.sector.dimension < made.operator.page_length - 1
    assert made.exhausted.all() and launched["recur"] == 1


def test_products_do_not_depend_on_the_order_of_the_threads():
    tables, matrices, (vector,) = problem(SPACES["fermions"])
    operators = [CudaOperator(tables, matrices, np.complex128, keeps) for keeps in (False, True, True)]
    first, *others = (operator.times(vector) for operator in operators)
    np.testing.assert_array_equal(others, [first, first])


@cuda.jit
def scatter(product, x):
    scatter_product(product, x, 2.0**50)


def test_the_sums_of_a_product_do_not_depend_on_the_grid():
    tables, matrices, (vector,) = problem(SPACES["fermions"])
    sums = []
    for grid in ((2, 2), (131, 3)):
        product, *_ = CudaOperator(tables, matrices, np.complex128, True)._constants
        scatter[grid](product, cuda_runtime.to_card(vector))
        sums.append(cuda_runtime.to_host(product.sums))
    assert sums[0].any()
    np.testing.assert_array_equal(*sums)


@pytest.mark.parametrize(("length", "stored"), [(1, 0), (1, 4), (3, 0), (3, 2)])
def test_vectors_that_were_not_stored_are_made_again(length, stored):
    tables, matrices, _ = problem(SPACES["holes"])
    operator = CudaOperator(tables, matrices, np.complex128, True)
    operator.page_length = length
    task = lanczos.Task(1, np.inf, 1e-10, Start(0, []))
    (outcome,) = lanczos.run(operator, [task], stored * length * operator.block_bytes)
    image = Operator(tables, matrices, np.complex128).times(outcome.vectors[0])
    assert np.linalg.norm(outcome.vectors[0]) == pytest.approx(1)
    np.testing.assert_allclose(image, outcome.ritz.values[0] * outcome.vectors[0], rtol=0, atol=1e-9)


@pytest.mark.parametrize("order", [1, -1])
def test_a_run_saved_on_one_device_goes_on_on_the_other(order, monkeypatch, tmp_path):
    monkeypatch.setattr(recurrence, "SECONDS_BETWEEN_SAVES", 0)
    tables, matrices, _ = problem(SPACES["fermions"])
    cpu, card = Operator(tables, matrices, np.complex128), CudaOperator(tables, matrices, np.complex128, True)
    (before, after), checkpoint = (cpu, card)[::order], Checkpoint(Files(tmp_path), "run.npz")
    advanced(before, [Start(0, [])], 10, checkpoint)
    found, expected = advanced(after, [Start(1, [])], 12, checkpoint), advanced(cpu, [Start(0, [])], 12)
    np.testing.assert_allclose(found.coefficients(0), expected.coefficients(0), rtol=0, atol=1e-9)


def test_the_ed_command_gives_the_levels_of_the_cpu(command, launched):
    job = ("ed", "checkerboard", "--cluster=3x4", "--particles=3", "--levels=2", "--sector=1/3,1/4", "--json")
    expected = command(*job).json["sectors"][0]
    assert not launched
    found = command(*job, "--device=cuda").json["sectors"][0]
    assert launched["steps"] > 10
    assert found["energies"] == pytest.approx(expected["energies"], rel=0, abs=1e-9)


def test_many_hamiltonians_at_once_get_the_labels_of_the_cpu(launched):
    source, samples = model("checkerboard"), {"t2": np.array([0.25, 0.29, 0.33])}
    settings = ManyBodySettings.parse({"cluster": "3x3", "particles": 3, "flat": True})
    expected, found = (label_manybody(source, samples, settings, 1, device) for device in ("cpu", "cuda"))
    assert launched["3 lanes"] > 10
    np.testing.assert_array_equal(found["phase"].codes, expected["phase"].codes)
    for name in ("ground_energy", "gap", "splitting"):
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=1e-9)


def test_a_study_stores_what_it_stores_on_the_cpu(command, launched, tmp_path):
    (study := tmp_path / "study.toml").write_text(STUDY)
    for device in ("cpu", "cuda"):
        result = command("run", study, "--out", tmp_path / device, "--device", device, "--threads=2")
        assert result.status == 0, result.err
    assert launched["prove_degrees"] and launched["recur"]
    expected, found = load(tmp_path / "cpu"), load(tmp_path / "cuda")
    for name in ("chern", "phase"):
        np.testing.assert_array_equal(found[name], expected[name])
    np.testing.assert_allclose(found["ground_energy"], expected["ground_energy"], rtol=0, atol=1e-9)


def test_chern_labels_are_those_of_the_cpu_and_close_calls_are_left_to_it(monkeypatch):
    monkeypatch.setattr(cuda_degree, "BLOCK", 100)
    haldane, critical = model("haldane"), 3 * np.sqrt(3) * 0.2
    masses = critical * np.array([0, 0, 0.99, 1.01, 1 - 1e-7, 1, np.nan])
    samples = {"m": masses, "phi": np.pi / 2 * np.array([1, -1, 1, 1, 1, 1, 1])}
    expected, found = (label_topology(haldane, samples, TopologySettings(), name) for name in ("cpu", "cuda"))
    np.testing.assert_array_equal(found["chern"], expected["chern"])
    np.testing.assert_array_equal(found["chern"] * found["chern"][0], [1, -1, 1, 0, 1, np.nan, np.nan])
    np.testing.assert_array_equal(found["reason"].codes, expected["reason"].codes)
    _, proved = cuda_degree.degrees_on_card(family_of(haldane), haldane.coefficients(samples)[:6])
    assert proved.tolist() == [True] * 4 + [False] * 2


def test_the_card_memory_that_a_plan_gives_is_just_enough(command, monkeypatch):
    space, job = Space(Cluster.of("5x6"), 10), ("--cluster=5x6", "--particles=10", "--levels=1", "--json")
    answer = command("plan", "checkerboard", *job).json
    for key, levels in (("least_card_memory", 1), ("label_card_memory", sizes.LABEL_LEVELS)):
        monkeypatch.setattr(cuda_runtime, "card_memory", lambda key=key: answer[key] + 1)
        assert workspace.share_out(space, levels, 1, 1, device="cuda").jobs == 1
        monkeypatch.setattr(cuda_runtime, "card_memory", lambda key=key: 0.99 * answer[key])
        with pytest.raises(ShortOfMemory):
            workspace.share_out(space, levels, 1, 1, device="cuda")


def test_the_budget_follows_the_memory_of_the_card(monkeypatch):
    space = Space(Cluster.of("5x6"), 10)
    budgets = []
    for memory in (8e10, 8e8):
        monkeypatch.setattr(cuda_runtime, "card_memory", lambda memory=memory: memory)
        budgets.append(workspace.share_out(space, 3, 30, 4, 10**11, device="cuda"))
        assert budgets[-1].jobs * (sizes.least_card_bytes(space, 3) + budgets[-1].lanczos) < memory
    assert [(budget.jobs, budget.card_tables) for budget in budgets] == [(4, True), (1, False)]
    assert not any(budget.keeps_tables for budget in budgets)
    assert workspace.batch_size(Space(Cluster.of("3x5"), 5), 1, "cuda") > sizes.CARD_LANES
    assert workspace.batch_size(Space(Cluster.of("4x6"), 8), 1, "cuda") < sizes.CARD_LANES
    with pytest.raises(ShortOfMemory, match=r"GB on the card, and 0\.68 GB is available"):
        workspace.share_out(Space(Cluster.of("6x6"), 12), 1, 1, 1, device="cuda")
