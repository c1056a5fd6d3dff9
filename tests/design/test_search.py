import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from twins.two_layers import two_layers

import chernforge as cf
from chernforge.design import climbs
from chernforge.design.ascent import Evaluation, Guard, Record, accepted, best_of, climb
from chernforge.design.gradients import gap_gradient
from chernforge.design.job import Job
from chernforge.design.manifold import manifold_of
from chernforge.design.objectives import PhaseMerit, evaluate, shape_merit
from chernforge.design.search import design_model, family_of
from chernforge.design.settings import DesignSettings
from chernforge.design.tracker import Tracker
from chernforge.label.machine import Machine
from chernforge.label.manybody_settings import ManyBodySettings
from chernforge.lattice.cluster import Cluster
from chernforge.learn.form_factors.bands import read_band
from chernforge.manybody.workspace import share_out

SMALL = {"cluster": "3x4", "particles": 4, "flat": True}
QUICK = SMALL | {"threads": 1, "starts": 1, "steps": 10}


def job_of(model, manybody=SMALL, **keys):
    return Job(model, DesignSettings.parse(keys), ManyBodySettings.parse(manybody))


def slope_error(objective, x, step):
    """The relative error of the gradient along a random direction."""
    direction = np.random.default_rng(1).normal(size=len(x))
    direction /= np.linalg.norm(direction)
    here, ahead, behind = (objective(x + n * step * direction) for n in (0, 1, -1))
    return abs((ahead.value - behind.value) / (2 * step) / (here.gradient @ direction) - 1)


def test_a_climb_turns_back_at_a_wall_and_ends_beside_it():
    def objective(x):
        guards = Guard.ALL if x[0] < 2 else Guard.ALL & ~Guard.NO_RIVAL
        return Evaluation(x=x, value=x[0] + 1, score=x[0], gradient=np.ones(1), guards=guards)

    record = Record("test", None)
    climb(objective, np.zeros(1), np.array([[-np.inf, np.inf]]), 40, record, lambda done: None)
    tried = record.evaluations
    assert max(one.x[0] for one in tried) > 2 > best_of(tried).x[0] > 1.8
    assert all(tried[n].guards == Guard.ALL for n in accepted(tried))


@pytest.mark.parametrize(
    ("name", "target"),
    [("kagome", "band_gap"), ("kagome", "flatness"), ("kagome", "trace"), ("tmote2", "flatness")],
)
def test_shapes_and_restraints_have_exact_gradients(name, target):
    ties = {"tie": {"lambda2": "0.3 * t2 * t1"}} if name == "kagome" else {}
    family = family_of(job_of(cf.model(name), target=target, isolation=0.5, sparsity=0.1, **ties))
    x = family.start + 0.2 * np.sin(np.arange(1, len(family.start) + 1))
    assert family.at(x).restraint().penalty > 0.1
    assert slope_error(partial(evaluate, family, -1, partial(shape_merit, {target: 1})), x, 1e-5) < 1e-5


@pytest.mark.parametrize("name", ["checkerboard", "qbcp"])
def test_changed_bloch_vectors_have_exact_gradients(name):
    job = job_of(cf.model(name), over="bloch", reach=1)
    family = family_of(job)
    merit = PhaseMerit([Tracker(job, job.clusters[0], -1, None, Machine(1))], 0.1, 0.05)
    x = 0.03 * np.sin(np.arange(len(family.start)) ** 2)
    assert slope_error(partial(evaluate, family, -1, merit), x, 1e-3) < 1e-4


@pytest.mark.parametrize("particles", [5, 10])
def test_following_levels_with_symmetry_agrees_with_the_proved_gap(particles):
    cluster = "1,3,-4,3"
    job = job_of(cf.model("checkerboard", phi=0.7), SMALL | {"cluster": cluster, "particles": particles})
    family = family_of(job)
    tracker = Tracker(job, job.clusters[0], -1, family.at(family.start + 0.1), Machine(1))
    for step in (0.0, 0.3):
        candidate = family.at(family.start + step)
        band = candidate.band(job.clusters[0])
        gap = tracker.gap(band, 0.01)
    exact = gap_gradient(candidate.model, cluster, particles, flat=True, width=0.01, threads=1)
    expected = family.variables.pull_back(candidate.model, exact.gradient)
    assert gap.value == pytest.approx(exact.value, abs=1e-5)
    slopes = candidate.pull_back(band, gap.gradient(band, tracker.budget))
    assert np.linalg.norm(slopes - expected) < 0.03 * np.linalg.norm(expected)


def test_a_level_of_another_angular_momentum_is_found_once_it_has_crossed():
    model = cf.model("honeycomb", m=0.0766, t1="1+0.99j", t2="0.351j", t3="-0.517-1.007j")
    job = job_of(model, SMALL | {"cluster": "4,1,-1,5", "particles": 7})
    family, exact = family_of(job), cf.diagonalize(model, **job.manybody.given, threads=1)
    tracker = Tracker(job, job.clusters[0], -1, family.at(family.start + 0.1), Machine(1))
    tracker.gap(exact.band, 0.001)
    k = exact.spectrum.lowest(4)[-1].momentum
    assert k in tracker.manifold.momenta
    ground, _, second = exact.spectrum.sectors[k].vectors[:3]
    tracker._vectors[k] = [ground, second]
    assert tracker.gap(exact.band, 0.001).gap == pytest.approx(exact.gap, abs=1e-5)


def test_without_predicted_sectors_the_lowest_states_are_the_manifold():
    job = job_of(cf.model("checkerboard"), SMALL | {"cluster": "3x5", "particles": 5})
    tracker = Tracker(job, job.clusters[0], -1, None, Machine(1))
    tracker.manifold = replace(tracker.manifold, momenta=None)
    exact = cf.diagonalize(job.model, "3x5", 5, flat=True, levels=1, threads=1)
    gap = tracker.gap(exact.band, 0.01)
    assert (gap.gap, gap.splitting) == pytest.approx((exact.gap, exact.splitting), abs=1e-5)


def test_a_trivial_model_becomes_a_fractional_one_without_cheating(tmp_path):
    model = cf.model("checkerboard", m=3.0)
    design = design_model(model, **QUICK | {"starts": 2})
    own, unseen = design.checks
    assert design.found and design.start.checks[0].phase != "fci"
    assert (own.phase, unseen.phase, unseen.seen) == ("fci", "fci", False)
    assert all(unseen.cluster not in climb.clusters for climb in design.climbs)
    design.save(tmp_path / "found.toml")
    saved = cf.model(tmp_path / "found.toml")
    again = cf.diagonalize(saved, **SMALL, threads=1)
    assert again.gap == pytest.approx(own.gap, rel=1e-9) and again.gap > 0.05
    assert saved.parameters["V"] == 1 and abs(again.topology.chern) == 1
    width = np.ptp(saved.energies(Cluster.of("30x30").momenta))
    assert again.topology.direct_gap / width >= design.summary()["least_isolation"]


def test_shrinking_the_hoppings_does_not_pass_for_a_flat_band():
    design = design_model(cf.model("honeycomb", t2="0.2j"), **QUICK | {"flat": False, "vary": ["t1", "t2"]})
    assert not design.found and design.summary()["parameters"] is None
    assert design.best.band.spectral_width > 0.9 * design.start.band.spectral_width
    with pytest.raises(cf.InputError, match="nothing was found"):
        design.save("never.toml")


def test_what_enters_the_interaction_or_the_lattice_stays():
    assert family_of(job_of(cf.model("tmote2"))).variables.names == ["v", "psi", "w", "mass", "displacement"]
    shells = SMALL | {"interaction": {"kind": "shells", "strengths": ["V * t2"]}}
    assert family_of(job_of(cf.model("checkerboard"), shells)).variables.names == ["m", "t1", "phi"]


def test_bounds_ties_and_sparsity_hold():
    keys = {"bounds": {"t3": [-0.03, 0.03], "t1": ["1-0.1j", "1+0.1j"]}, "tie": {"m": "0.1 * imag(t2)"}}
    found = design_model(
        cf.model("honeycomb"), target="flatness", starts=1, threads=1, **keys
    ).model.parameters
    assert (
        abs(found["t3"].real) == 0.03 and found["t1"].real == 1 and found["m"] == 0.1 * found["t2"].imag != 0
    )
    sparse = design_model(
        cf.model("honeycomb", m=0.1, t3=0.05), target="trace", sparsity=0.5, starts=1, threads=1
    )
    assert sparse.model.parameters["m"] == sparse.model.parameters["t3"] == 0 and sparse.best.band.chern == -1


def test_the_trace_condition_finds_the_magic_strain():
    design = design_model(cf.model("qbcp", alpha=0.85), target="trace", vary="alpha", starts=1, threads=1)
    assert design.model.parameters["alpha"] == pytest.approx(0.78943, abs=1e-3)


def test_another_chern_number_on_request():
    design = design_model(cf.model("haldane"), target="band_gap", chern=1, starts=1, steps=15, threads=1)
    assert cf.topology(design.model).chern == 1
    impossible = design_model(cf.model("haldane"), target="band_gap", chern=5, starts=1, threads=1)
    assert not impossible.found and "Chern number 5" in impossible.reason


def test_a_density_wave_on_request():
    model = cf.model("honeycomb", t2="0.05j")
    manybody = {"interaction": {"kind": "shells", "strengths": [1, 1]}, "cluster": "2,2,-2,4"}
    design = design_model(model, **QUICK | manybody, target="cdw", verify="3,0,-4,5")
    assert [check.phase for check in design.checks] == ["cdw", "cdw"]
    assert design.checks[0].gap > design.start.checks[0].gap


def test_a_band_with_chern_number_two_has_its_own_states():
    keys = {"bosons": True, "interaction": {"kind": "shells", "onsite": 1}}
    design = design_model(
        two_layers(0.2), **QUICK | keys | {"cluster": "3x5", "particles": 5}, verify="4,1,1,4"
    )
    assert design.found and abs(design.chern) == 2
    assert design.checks[0].gap > design.start.checks[0].gap


@pytest.mark.parametrize("keys", [{"band": [0, 1], "cap": 1}, {"partner": "spin", "polarisation": 8}])
def test_a_climb_watches_the_entanglement_gap_that_the_labeller_tests(keys):
    manybody = {"cluster": "3x4", "particles": 8} | keys
    job = job_of(cf.model("tmote2"), manybody)
    exact = cf.diagonalize(job.model, **manybody, threads=1)
    tracker = Tracker(job, job.clusters[0], -1, None, Machine(1))
    own, _ = tracker.gap(exact.band, 1e-3).entanglement_gaps(tracker.manifold, 1)
    assert own == pytest.approx(exact.entanglement_gap, abs=0.01)


def test_read_rezayi_states_are_counted_by_four_particles_above_half_filling_too():
    job = job_of(cf.model("kagome"), {"cluster": "3x5", "particles": 9}, target="read_rezayi")
    manifold = job.manifold(job.clusters[0], -1)
    assert (manifold.degeneracy, manifold.cut.particles, manifold.cut.kept) == (10, 9, 4)


def test_a_crystal_of_bosons_has_the_momenta_of_its_wave():
    model = cf.tight_binding(
        lattice="square",
        hoppings=[("A", "A", cell, -0.05) for cell in [(1, 0), (0, 1)]],
        bonds=[("A", "A", (0, 0), 10), ("A", "A", (0, 1), 1), ("A", "A", (1, 0), -1)],
    )
    exact = cf.diagonalize(model, "3x4", 6, bosons=True, threads=1)
    manifold = manifold_of(exact.spectrum.hamiltonian.space, "cdw", 0, (0, 0.5))
    assert sorted(level.momentum for level in exact.spectrum.lowest(2)) == list(manifold.momenta)


def test_the_device_reaches_the_climbs_and_the_labels(monkeypatch):
    devices = set()

    def on_the_host(*arguments, device="cpu", **options):
        devices.add(device)
        return share_out(*arguments, **options)

    monkeypatch.setattr("chernforge.label.machine.require_device", lambda device: None)
    for module in ("label.machine", "manybody.spectrum"):
        monkeypatch.setattr(f"chernforge.{module}.share_out", on_the_host)
    assert design_model(cf.model("checkerboard"), **QUICK | {"steps": 2}, device="cuda").found
    assert devices == {"cuda"}


def test_designed_bloch_vectors_make_a_file_that_ed_reads(tmp_path, command):
    design = design_model(
        cf.model("checkerboard"), **SMALL, band=1, hall=True, over="bloch", reach=1, steps=8, threads=1
    )
    assert design.found and design.checks[0].gap > design.start.checks[0].gap
    design.save(tmp_path / "band.nc")
    assert np.abs(read_band(tmp_path / "band.nc").form_factors.sum(axis=1)).max() == pytest.approx(1)
    result = command("ed", tmp_path / "band.nc", "--cluster", "3x4", "--particles", 4, "--json").json
    assert result["phase"] == "fci" and result["gap"] == pytest.approx(design.checks[0].gap)


def test_an_interrupted_search_resumes_where_it_stopped(tmp_path, monkeypatch):
    calls = []

    def counted(*arguments):
        calls.append(None)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return evaluate(*arguments)

    run = partial(design_model, cf.model("honeycomb"), target="flatness", starts=1, steps=12, threads=1)
    whole = run()
    monkeypatch.setattr(climbs, "evaluate", counted)
    with pytest.raises(KeyboardInterrupt):
        run(checkpoints=tmp_path)
    assert run(checkpoints=tmp_path).summary() == whole.summary() and len(calls) == 12 + 1
    assert run(checkpoints=tmp_path, isolation=0.05).found and len(calls) == 2 * 12 + 1


def test_prototypes_of_a_summary_are_starts(tmp_path):
    prototypes = [{"label": label, "parameters": {"m": m}} for label, m in ((0, 2.0), (-1, 0.1), (-1, 3.0))]
    (tmp_path / "summary.json").write_text(json.dumps({"prototypes": prototypes}))
    design = design_model(
        cf.model("haldane", m=3.0),
        target="trace",
        chern=-1,
        prototypes=tmp_path / "summary.json",
        starts=1,
        steps=2,
    )
    assert [climb.name for climb in design.climbs] == ["from prototype 1"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"stepz": 3}, "did you mean 'steps'"),
        ({"particles": 6}, 'filling 1/2 has no "fci" state; the target can be "moore_read"'),
        ({"cluster": "2x6"}, "too thin"),
        ({"cluster": "3x3", "particles": 3}, "too small"),
        ({"clusters": "4x4"}, "cannot have the filling 1/3"),
        ({"verify": "3,0,3,4"}, "no independent check"),
        ({"vary": "t4"}, "vary: unknown parameter"),
        ({"vary": "m", "tie": {"m": "t2"}}, "m is tied"),
        ({"bounds": {"V": [0, 1]}}, "bounds.V: this parameter is not varied"),
        ({"bounds": {"m": [1, 0]}}, "lower bound exceeds"),
        ({"tie": {"m": "1j * t2"}}, "tie: parameter m: expected a real number"),
        ({"reach": 2}, 'reach applies only with over = "bloch"'),
        ({"over": "latent"}, "needs `vae`"),
        ({"over": "bloch", "cluster": "3x5", "particles": 6}, "only its Hall number"),
        ({"threads": 0}, "threads must be"),
        ({"device": "tpu"}, "device"),
        ({"chern": 0}, "other than 0"),
        ({"target": "cdw", "order": ["1/4", 0]}, "order must be a momentum"),
        ({"prototypes": "missing.json"}, "cannot be read"),
        ({"band": [0, 1]}, "no band lies outside"),
        ({"cluster": "9x9", "particles": 27}, "memory|limit"),
    ],
)
def test_bad_input_is_refused(keys, message):
    with pytest.raises(cf.InputError, match=message):
        design_model(cf.model("checkerboard"), **SMALL | keys)
