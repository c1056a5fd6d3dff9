"""Principal components of form factors, from their Gram matrix."""

from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.learn.form_factors.dataset import ROUNDING_VARIANCE, FormFactorSet

MOST_COMPONENTS = 192
NEGLIGIBLE_SHARE = 1e-6
"""By default, components are kept until no more than this share of the variance is left."""


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """x = mean + sum_j a_j u_j, with orthonormal u_j and a_j = u_j^dagger (x - mean).

    If `real`, real and imaginary parts count as separate features, so that the a_j are real.
    """

    mean: Array
    """(transfers, channels, sites)"""
    components: Array
    """(components, transfers, channels, sites)"""
    variances: Array
    """The whole spectrum of the covariance matrix, descending."""
    real: bool = False

    def explained(self, count: int) -> float:
        """The share of the variance that the first `count` components keep."""
        return float(self.variances[:count].sum() / self.variances.sum())

    def coefficients(self, form_factors: Array) -> Array:
        """The a_j (samples, components) of form factors (samples, transfers, channels, sites)."""
        centred = (form_factors - self.mean).reshape(len(form_factors), -1)
        overlaps = (centred.conj() @ self.components.reshape(len(self.components), -1).T).conj()
        return overlaps.real if self.real else overlaps

    def expand(self, coefficients: Array) -> Array:
        """The form factors with these leading coefficients."""
        leading = self.components[: coefficients.shape[1]]
        return self.mean + np.tensordot(coefficients.astype(leading.dtype), leading, axes=1)

    def truncate(self, form_factors: Array, count: int) -> Array:
        """The projection of form factors on the first `count` components."""
        return self.expand(self.coefficients(form_factors)[:, :count])

    def coordinates(self, data: FormFactorSet, members: Array | None = None) -> Array:
        """The coefficients of the samples `members` (indices or a mask; all by default)."""
        return np.concatenate([self.coefficients(chunk) for chunk in data.chunks(members)])


def principal_components(
    data: FormFactorSet, members: Array | None = None, *, count: int | None = None, real: bool = False
) -> PrincipalComponents:
    """PCA of the samples `members` (indices or a mask; all by default).

    With the centred samples x_n, the Gram matrix <x_m|x_n> / N has eigenpairs (s_j, v_j), and
    u_j = sum_n v_nj x_n / sqrt(N s_j).
    """
    rows = np.arange(len(data))[slice(None) if members is None else members]
    if len(rows) < 2:
        raise InputError(f"principal components need two samples or more, got {len(rows)}")
    if not data.varies(rows):
        raise InputError("the form factors are all the same: vary a parameter that changes the Bloch states")
    gram = data.gram[np.ix_(rows, rows)]
    centred = gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()
    variances, vectors = np.linalg.eigh((centred.real if real else centred) / len(rows))
    variances, vectors = variances[::-1].clip(min=0), vectors[:, ::-1]
    rank = int((variances > ROUNDING_VARIANCE * gram.diagonal().real.mean()).sum())
    count = min(rank, count or _sufficient_count(variances))
    vectors = _real_at_peak(vectors[:, :count]) / np.sqrt(len(rows) * variances[:count])
    weights = np.zeros((count + 1, len(data)), dtype=vectors.dtype)
    weights[0, rows], weights[1:, rows] = 1 / len(rows), (vectors - vectors.mean(axis=0)).T
    combined = data.combine(weights)
    return PrincipalComponents(combined[0], combined[1:], variances[:rank], real)


def sample_mixture(coefficients: Array, count: int, *, clusters: int = 8, seed: int = 0) -> Array:
    """`count` draws from a Gaussian mixture fitted to complex `coefficients` (samples, components)."""
    from sklearn.mixture import GaussianMixture

    features = np.ascontiguousarray(coefficients, dtype=complex).view(float)
    floor = 1e-9 * features.var(axis=0).sum()
    mixture = GaussianMixture(min(clusters, max(1, len(features) // 8)), reg_covar=floor, random_state=seed)
    return np.ascontiguousarray(mixture.fit(features).sample(count)[0]).view(complex)


def _sufficient_count(variances: Array) -> int:
    left = 1 - np.cumsum(variances) / variances.sum()
    return min(MOST_COMPONENTS, int((left > NEGLIGIBLE_SHARE).sum()) + 1)


def _real_at_peak(vectors: Array) -> Array:
    """Fix each column's phase, so that its component keeps lambda_{-q}(k + q) = conj lambda_q(k)."""
    peaks = vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])]
    return vectors * (np.abs(peaks) / peaks)
