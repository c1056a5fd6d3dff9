"""The cost of a gradient beside that of its solve, and the design search beside differential evolution."""

import time
from pathlib import Path

import numpy as np
from harness import Peers, Row, timed
from scipy.optimize import differential_evolution

import chernforge as cf
from chernforge.bands.adjoint import parameter_gradient
from chernforge.design.gap import complete_gap
from chernforge.design.manifold import manifold_of
from chernforge.design.search import design_model
from chernforge.label.manybody import ManyBodySettings, label_manybody
from chernforge.label.manybody_settings import space_of
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.spectrum import Spectrum
from chernforge.manybody.workspace import share_out
from chernforge.models.model import Model
from chernforge.study.file import read_study

HONEYCOMB = Path(__file__).parents[1] / "examples" / "design_honeycomb.toml"
SEARCH = {"cluster": "3x5", "particles": 5, "flat": True}
GOAL = 0.06
"""The gap less splitting that both searches must reach, unless our one climb ends below it."""
STEPS = 150
BOX = 1.5
"""How far differential evolution may move each real and imaginary part. The box holds our optimum."""
MOST_DIAGONALIZATIONS = 2000


def rows(peers: Peers) -> list[Row]:
    honeycomb = read_study(HONEYCOMB).model
    return [
        _gradient_row(honeycomb, "4,1,-1,5", 7),
        _gradient_row(cf.model("tmote2"), "3x6", 12),
        _search_row(honeycomb),
    ]


def _gradient_row(model: Model, cluster: str, particles: int) -> Row:
    settings = ManyBodySettings.parse({"cluster": cluster, "particles": particles, "flat": True})
    band = cf.project(model, cluster, settings)
    hamiltonian = band_hamiltonian(band, space_of(model, settings))
    space, width = hamiltonian.space, 0.02 * hamiltonian.interaction_scale
    manifold, budget, gaps = manifold_of(space, "fci", -1), share_out(space, 3, 1, 1), []

    def solve() -> None:
        gaps.append(complete_gap(Spectrum(hamiltonian, range(band.cluster.sites)), manifold, width, budget))

    solving = timed(solve, repeats=1)
    seconds = timed(lambda: parameter_gradient(model, settings, band, gaps[-1].gradient(band, budget)))
    job = f"gradient of the gap by all parameters of `{model.name}`, {band.cluster.sites} sites"
    return Row(job, seconds, "the solve that it follows", solving, target=2)


def _search_row(model: Model) -> Row:
    """Our time is that of the whole search, which goes on past the goal and labels its result."""
    design_model(model, **SEARCH, starts=1, steps=2, threads=1)  # Loads the kernels.
    start = time.perf_counter()
    (climb, *_) = design_model(model, **SEARCH, starts=1, steps=STEPS, threads=1).climbs
    seconds, start = time.perf_counter() - start, time.perf_counter()
    scores = np.subtract(climb.gap, climb.splitting)
    goal = min(GOAL, scores.max())
    ours = 1 + climb.step[np.flatnonzero(scores >= goal)[0]]
    theirs, best = evolve(model, goal)
    ending = "" if best >= goal else f", stopped at {best:.3f}"
    job = f"a honeycomb model with a gap less splitting of {goal:.3f} on 3x5 ({ours} diagonalizations)"
    peer = f"SciPy's differential evolution on our labeller ({theirs:,} diagonalizations{ending})"
    return Row(job, seconds, peer, time.perf_counter() - start)


def evolve(model: Model, goal: float, seed: int = 0, population: int = 2) -> tuple[int, float]:
    """How many diagonalizations differential evolution takes to the goal, and the best that it found.

    It need not keep the Chern number or the band gap. A `population` of 2 for each variable gives it 40
    generations, where SciPy's default of 15 would give it 5.
    """
    names, settings, scores = model.band_parameters, ManyBodySettings.parse(SEARCH), []
    is_complex = np.array([isinstance(model.parameters[name], complex) for name in names])
    values = np.array([model.parameters[name] for name in names], dtype=complex)
    centre = np.concatenate([values.real, values.imag[is_complex]])

    def losses(points: np.ndarray) -> np.ndarray:
        imaginary = iter(points[len(names) :])
        samples = {
            name: row + 1j * next(imaginary) if has_two else row
            for name, row, has_two in zip(names, points, is_complex, strict=False)
        }
        columns = label_manybody(model, samples, settings)
        score = np.nan_to_num(columns["gap"] - columns["splitting"], nan=-1.0)
        is_fci = np.array(columns["phase"].names)[columns["phase"].codes] == "fci"
        scores.extend(np.where(is_fci, score, np.minimum(score, 0.0)))
        return -np.array(scores[-len(score) :])

    differential_evolution(
        losses,
        np.column_stack([centre - BOX, centre + BOX]),
        x0=centre,
        popsize=population,
        seed=seed,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        callback=lambda *_: max(scores) >= goal or len(scores) >= MOST_DIAGONALIZATIONS,
    )
    reached = np.flatnonzero(np.array(scores) >= goal)
    return int(reached[0]) + 1 if len(reached) else len(scores), max(scores)
