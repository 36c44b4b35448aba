"""Linear amplitudes integrated out under normal priors (S1 to S5, with the factor |A|^½).

The data y and the columns X are whitened, so the noise is standard normal. With
gram = XᵀX, projection = Xᵀy and square = yᵀy, the marginal likelihood is

    ln ∫ exp(−|y − Xφ|² / 2) Normal(φ; 0, prior_sd²) dφ

to which the caller adds the noise's own normalisation, −Σ ln(√(2π) s).
"""

import numpy as np
from numpy.typing import ArrayLike

from levitune.base.compiled import compiled, compiled_helper
from levitune.base.values import Floats


@compiled_helper
def integrate_amplitude(
    gram: float, projection: float, mean: float, variance: float
) -> tuple[float, float]:
    """Integrate one amplitude out: how far χ² falls, and the volume factor.

    The marginal likelihood is exp(−(yᵀy − fall) / 2) / √volume.
    """
    volume = 1.0 + gram * variance
    surprise = projection - mean * gram
    fall = mean * (projection + surprise) + surprise * surprise * variance / volume
    return fall, volume


@compiled
def _integrate_all(gram: Floats, projection: Floats, variance: Floats) -> Floats:
    count, size = projection.shape
    result = np.zeros(count)
    g, p = np.empty((size, size)), np.empty(size)
    for n in range(count):
        for i in range(size):
            p[i] = projection[n, i]
            for j in range(size):
                g[i, j] = gram[n, i, j]
        for k in range(size):
            fall, volume = integrate_amplitude(g[k, k], p[k], 0.0, variance[n, k])
            result[n] += 0.5 * (fall - np.log(volume))
            for i in range(k + 1, size):
                share = g[k, i] * variance[n, k] / volume
                p[i] -= share * p[k]
                for j in range(i, size):
                    g[i, j] -= share * g[k, j]
    return result


def log_marginal(
    gram: Floats, projection: Floats, square: ArrayLike, prior_sd: ArrayLike
) -> Floats:
    """Shapes (..., k, k), (..., k), (...) and (..., k) broadcast to a result of shape (...)."""
    size = projection.shape[-1]
    variance = np.square(prior_sd, dtype=float)
    shape = np.broadcast_shapes(gram.shape[:-2], projection.shape[:-1], variance.shape[:-1])

    def flat(array: Floats, *tail: int) -> Floats:
        return np.array(np.broadcast_to(array, shape + tail), float, order="C").reshape(-1, *tail)

    gain = _integrate_all(flat(gram, size, size), flat(projection, size), flat(variance, size))
    return np.asarray(gain.reshape(shape) - 0.5 * np.asarray(square))


def amplitude_posterior(
    gram: Floats, projection: Floats, prior_sd: ArrayLike
) -> tuple[Floats, Floats]:
    """The amplitudes' posterior mean (..., k) and covariance (..., k, k)."""
    precision = np.eye(gram.shape[-1]) / np.atleast_1d(np.square(prior_sd))[..., None, :]
    covariance = np.linalg.inv(gram + precision)
    return np.einsum("...ij,...j->...i", covariance, projection), covariance
