"""Parameters that a class treats alike, found from their distributions and correlations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chernforge.arrays import Array, Samples
from chernforge.learn.statistics.accumulators import Tally
from chernforge.learn.statistics.classes import Label
from chernforge.learn.statistics.distances import bhattacharyya, bin_numbers, noise_floor
from chernforge.learn.statistics.space import Space

_BINS = 8
_RANGE_TOLERANCE = 0.15
_WEAKEST_CORRELATION = 0.05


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


def equal_distributions(tally: Tally, label: Label) -> list[Tie]:
    """Ties between parameters whose distributions in a class agree within the noise floor.

    A hopping written in the other direction is conjugated, so mirrored distributions agree too.
    """
    space, samples = tally.space, tally.kept(label)
    leaders: list[str] = []
    ties: list[Tie] = []
    for name in space.varied:
        options = {tie: _mismatch(space, samples, tie) for tie in _possible_ties(space, name, leaders)}
        agreeing = [tie for tie, mismatch in options.items() if mismatch <= 1]
        if agreeing:
            # A distribution that is its own mirror image agrees either way; the plainer tie then wins.
            ties.append(
                min(agreeing, key=lambda tie: options[tie] + tie.conjugate / 2 + 1.5 * (tie.sign < 0))
            )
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


def _possible_ties(space: Space, name: str, leaders: Iterable[str]) -> list[Tie]:
    """The ties that carry the sampled range of `name` onto that of a leader."""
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

    return [tie for tie in ties if offset(tie) <= _RANGE_TOLERANCE * space.width(name)]


def _mismatch(space: Space, samples: Samples, tie: Tie) -> float:
    """The larger D_B of the real and of the imaginary parts, in units of its noise floor."""
    ratios = []
    for feature in (feature for feature in space.coordinates if feature.parameter == tie.leader):
        own, other = (
            np.bincount(
                bin_numbers(space.values(feature, values), space.box[feature], _BINS), minlength=_BINS
            )
            for values in (samples, {tie.leader: tie(samples[tie.parameter])})
        )
        distance = bhattacharyya(own, other)
        ratios.append(float(distance / noise_floor(own, other)) if distance > 0 else 0.0)
    return max(ratios)
