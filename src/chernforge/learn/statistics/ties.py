"""Parameters that a class treats alike, found from their distributions and correlations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from chernforge.arrays import Array, Samples
from chernforge.learn.statistics.accumulators import Tally
from chernforge.learn.statistics.classes import Label
from chernforge.learn.statistics.distances import bhattacharyya, bin_numbers, noise_floor
from chernforge.learn.statistics.space import Space

_BINS = 8
_ROUGHEST_RANGE = 0.2
_WEAKEST_CORRELATION = 0.05
_MIRROR_COST = 10.0


@dataclass(frozen=True)
class Tie:
    """`parameter` follows `leader`, up to a sign and a complex conjugation."""

    parameter: str
    leader: str
    sign: int = 1
    conjugate: bool = False

    def __call__(self, values: Array) -> Array:
        """The follower's values from the leader's, and equally the leader's from the follower's."""
        return self.sign * (values.conj() if self.conjugate else values)

    @property
    def expression(self) -> str:
        return ("-" if self.sign < 0 else "") + (f"conj({self.leader})" if self.conjugate else self.leader)


def tied(samples: Samples, ties: Iterable[Tie]) -> Samples:
    """`samples` with each follower replaced by what its leader dictates."""
    return {**samples, **{tie.parameter: tie(samples[tie.leader]) for tie in ties}}


def averaged(samples: Samples, ties: Sequence[Tie]) -> Samples:
    """The nearest points that obey `ties`: each leader becomes the mean over its group."""
    means = {leader: _aligned(samples, leader, ties).mean(axis=0) for leader in _leaders(ties)}
    return tied({**samples, **means}, ties)


def equally_strong(samples: Samples, ties: Sequence[Tie]) -> Samples:
    """Like `averaged`, but each imaginary part keeps its sign, which a small class cannot settle."""
    folded = {name: np.where(values.imag < 0, values.conj(), values) for name, values in samples.items()}
    means = averaged(folded, [replace(tie, conjugate=tie.sign < 0) for tie in ties])
    return {name: np.where(samples[name].imag < 0, mean.conj(), mean) for name, mean in means.items()}


def equal_distributions(tally: Tally, label: Label, units: Mapping[str, str] | None = None) -> list[Tie]:
    """Ties between parameters whose distributions in a class agree within the noise floor.

    A hopping written in the other direction is conjugated, so mirrored distributions agree too. Parameters
    of different `units` are never tied.
    """
    space, samples = tally.space, tally.kept(label)
    leaders: list[str] = []
    ties: list[Tie] = []
    for name in space.varied:
        comparable = [leader for leader in leaders if not units or units.get(leader) == units.get(name)]
        agreeing = [tie for tie in _possible_ties(tally, name, comparable) if _agrees(space, samples, tie)]
        if agreeing:
            ties.append(min(agreeing, key=partial(_misfit, tally, label, ties)))
        else:
            leaders.append(name)
    return ties


def with_correlated_signs(tally: Tally, label: Label, ties: Sequence[Tie]) -> list[Tie]:
    """`ties`, with opposite signs inside each group whose members are negatively correlated in a class."""
    samples = tally.kept(label)
    signed = []
    for leader in _leaders(ties):
        values = _aligned(samples, leader, ties)
        signs = np.ones(len(values), dtype=int)
        if np.ptp(values.real, axis=1).all():
            correlation = np.corrcoef(values).real
            if correlation.min() < -max(_WEAKEST_CORRELATION, 3 / np.sqrt(values.shape[1])):
                signs = np.where(np.linalg.eigh(correlation)[1][:, -1] < 0, -1, 1)
        followers = [tie for tie in ties if tie.leader == leader]
        flips = (signs[1:] * signs[0]).tolist()
        signed += [replace(tie, sign=tie.sign * flip) for tie, flip in zip(followers, flips, strict=True)]
    return sorted(signed, key=lambda tie: tally.space.parameters.index(tie.parameter))


def _leaders(ties: Iterable[Tie]) -> list[str]:
    return list(dict.fromkeys(tie.leader for tie in ties))


def _aligned(samples: Samples, leader: str, ties: Iterable[Tie]) -> Array:
    """The leader's values, and below them each follower's with its tie undone."""
    return np.array([samples[leader], *(tie(samples[tie.parameter]) for tie in ties if tie.leader == leader)])


def _possible_ties(tally: Tally, name: str, leaders: Iterable[str]) -> list[Tie]:
    """The ties that carry the sampled range of `name` onto that of a leader."""
    # The ends of a range are those of its samples, and so are rough when these are few.
    space, tolerance = tally.space, min(0.01 + 2.5 / np.sqrt(tally.total), _ROUGHEST_RANGE)
    is_complex, corners = space.is_complex(name), np.array(space.corners(name))
    ties = [
        Tie(name, leader, sign, conjugate)
        for leader in leaders
        if space.is_complex(leader) == is_complex
        for sign in (1, -1)
        for conjugate in ((False, True) if is_complex else (False,))
    ]

    def offset(tie: Tie) -> float:
        own, target = tie(corners), np.array(space.corners(tie.leader))
        return np.abs(np.sort([own.real, own.imag]) - [target.real, target.imag]).max()

    return [tie for tie in ties if offset(tie) <= tolerance * space.width(name)]


def _agrees(space: Space, samples: Samples, tie: Tie) -> bool:
    """Whether D_B between follower and leader is within its noise floor, for Re and for Im."""
    mirrored = {tie.leader: tie(samples[tie.parameter])}
    for feature in (feature for feature in space.coordinates if feature.parameter == tie.leader):
        own, other = (
            np.bincount(
                bin_numbers(space.values(feature, values), space.box[feature], _BINS), minlength=_BINS
            )
            for values in (samples, mirrored)
        )
        if bhattacharyya(own, other) > noise_floor(own, other):
            return False
    return True


def _misfit(tally: Tally, label: Label, ties: Sequence[Tie], tie: Tie) -> float:
    """Chi squared between the follower's mean and its group's, which is a finer test than histograms.

    A distribution that is its own mirror image fits either way, so a mirroring costs a little, unless
    the parameter before has it too.
    """
    space, own = tally.space, tally[label]
    means = space.samples(own.mean[:, None])
    rows = [n for n, feature in enumerate(space.coordinates) if feature.parameter == tie.parameter]
    variance = max(own.covariance[rows, rows].mean() / own.count, 1e-300)
    distance = abs(tie(means[tie.parameter])[0] - _aligned(means, tie.leader, ties).mean())
    mirrorings: float = tie.conjugate + 2 * (tie.sign < 0)
    if ties and ties[-1].expression == tie.expression:
        mirrorings = min(mirrorings, 0.5)
    return distance**2 / variance + _MIRROR_COST * mirrorings
