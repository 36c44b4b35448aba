"""A matched filter, learned from the recording, that takes noise out of size.

As a tracer moves in depth its profile runs along one curve, whatever the optics. Noise moves a
profile off that curve, and how far it has moved predicts much of the noise in its size. That part
is subtracted. It averages to zero at every size, so size stays the same function of depth, and it
comes from the one frame, so nothing is smoothed over time.
"""

import numpy as np
from numpy.polynomial import legendre

from levitune.base.values import Floats
from levitune.vision.formats.source import Pixels
from levitune.vision.size import forms
from levitune.vision.windows import Window

_DEGREE = 5
_ROWS_PER_FEATURE = 15  # With fewer, the filter would learn the noise.
_ROUNDS = 2


def denoised(sizes: Floats, profiles: Floats, starts: Pixels, window: Window) -> Floats:
    """Sizes (n,) of profiles (n, K). Rows run in time within tracks that begin at ``starts``."""
    features = _features(profiles, window)
    if len(sizes) < _ROWS_PER_FEATURE * features.shape[1]:
        return sizes
    tracks = _Tracks(starts, len(sizes))
    jitter = tracks.jitter(features)
    noise = jitter.T @ jitter / len(sizes)
    raw_noise = tracks.mean(tracks.jitter(sizes[:, None]) ** 2)
    if not (raw_noise > 0).any():
        return sizes
    better = sizes
    for _ in range(_ROUNDS):
        better = better + _shift(better, features, tracks, noise, float(np.median(raw_noise)))
    # A tracer unlike the rest is not on their curve. What is taken from it must look like noise.
    quieter = tracks.mean(tracks.jitter(better[:, None]) ** 2) < raw_noise
    modest = tracks.mean((better - sizes)[:, None] ** 2) < 2 * raw_noise
    return np.where((quieter & modest)[:, 0], better, sizes)


class _Tracks:
    """Sums over the tracks of a table, given back row by row."""

    def __init__(self, starts: Pixels, rows: int) -> None:
        self._starts, self._lengths = starts, np.diff(starts, append=rows)

    def mean(self, values: Floats) -> Floats:
        means = np.add.reduceat(values, self._starts) / self._lengths[:, None]
        return np.repeat(means, self._lengths, axis=0)

    def jitter(self, values: Floats) -> Floats:
        """Second differences, scaled to the size of white noise, and zero at each track's ends."""
        jitter = np.zeros_like(values)
        jitter[1:-1] = np.diff(values, 2, axis=0) / np.sqrt(6)
        jitter[self._starts] = jitter[self._starts - 1] = 0
        return jitter


def _features(profiles: Floats, window: Window) -> Floats:
    """Each profile's shape, and its contrast against its background: both free of the light."""
    form = forms(window)
    background = profiles @ form.background
    # The last two coefficients rest on a few pixels at the rim.
    contrast = profiles[:, :-2] - background[:, None]
    strength = np.sqrt(contrast**2 @ window.radii_px[:-2])
    depth = strength / (strength + np.abs(background) * window.radius_px / 4)
    return np.column_stack([contrast / strength[:, None], depth])


def _shift(
    sizes: Floats, features: Floats, tracks: _Tracks, noise: Floats, size_variance: float
) -> Floats:
    """The step along the curve that best explains each row's residual."""
    half_range = max(np.ptp(sizes) / 2, 1e-12)
    place = (sizes - sizes.min()) / half_range - 1
    terms = legendre.legvander(place, _DEGREE)[:, 1:]
    slopes = legendre.legvander(place, _DEGREE - 1) @ legendre.legder(np.eye(_DEGREE + 1))[:, 1:]
    # Tracers differ a little, so each has its own offset and, if it moves enough, its own slope.
    own = place[:, None] - tracks.mean(place[:, None])
    both = np.column_stack([terms, features])
    both -= tracks.mean(both)
    shared = np.linalg.lstsq(*_normal_equations(both), rcond=1e-10)[0]
    residuals = both[:, _DEGREE:] - both[:, :_DEGREE] @ shared
    lever = tracks.mean(own**2) + 25 * size_variance / half_range**2
    own_slope = tracks.mean(own * residuals) / lever
    residuals -= own * own_slope
    tangents = (slopes @ shared + own_slope) / half_range
    # The residuals add the errors that change too slowly to show in differences.
    covariance = noise + residuals.T @ residuals / len(sizes)
    covariance += 1e-3 * np.diag(np.diag(covariance))
    weights = tangents @ np.linalg.pinv(covariance, hermitian=True)
    gain = np.einsum("nk,nk->n", weights, tangents)
    shift: Floats = np.einsum("nk,nk->n", weights, residuals) / np.maximum(gain, 1e-300)
    return shift


def _normal_equations(both: Floats) -> tuple[Floats, Floats]:
    products = both[:, :_DEGREE].T @ both
    return products[:, :_DEGREE], products[:, _DEGREE:]
