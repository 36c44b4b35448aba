"""A matched filter, learned from the recording, that takes noise out of size.

As a tracer moves in depth its profile runs along one curve, whatever the optics. Noise moves a
profile off that curve, and how far it has moved predicts much of the noise in its size. That part
is subtracted. It averages to zero at every depth, so size stays the same function of depth, and it
comes from the one frame, so nothing is smoothed over time.
"""

import numpy as np
from numpy.polynomial import legendre

from levitune.base.values import Floats
from levitune.vision.formats.source import Pixels
from levitune.vision.sizing.size import forms
from levitune.vision.sizing.windows import Window
from levitune.vision.threads import one_thread

_MAX_DEGREE = 6
_ROWS_PER_FEATURE = 15  # With fewer, the filter would learn the noise.
_MOVES = 3  # noise levels, as a standard deviation
_ROUNDS = 3


@one_thread()
def denoised(sizes: Floats, profiles: Floats, starts: Pixels, window: Window) -> Floats:
    """Sizes (n,) of profiles (n, K). Rows run in time within tracks that begin at ``starts``."""
    if len(sizes) < _ROWS_PER_FEATURE * profiles.shape[1]:
        return sizes
    tracks, raw = _Tracks(starts, len(sizes)), sizes[:, None]
    raw_noise = tracks.mean(tracks.jitter(raw) ** 2)
    size_noise = float(np.sqrt(raw_noise.mean()))
    movement = float(np.std(raw - tracks.mean(raw))) / max(size_noise, 1e-12)
    if movement < 1.2:  # The tracers have not shown which way the curve runs.
        return sizes
    degree = min(int(movement), _MAX_DEGREE)
    features = _features(profiles, window)
    jitter = tracks.jitter(features)
    noise = jitter.T @ jitter / len(sizes)
    better = raw
    features -= tracks.mean(features)
    for _ in range(_ROUNDS):
        residuals, tangents = _about_curve(better, features, tracks, degree, size_noise)
        better = better + _step_along(residuals, tangents, noise)
    taken = raw - better
    better = raw - _about_curve(better, taken - tracks.mean(taken), tracks, degree, size_noise)[0]
    # A tracer unlike the rest is not on their curve. What is taken from it must look like noise.
    quieter = tracks.mean(tracks.jitter(better) ** 2) < raw_noise
    modest = tracks.mean((better - raw) ** 2) < 2 * raw_noise
    return np.where(quieter & modest, better, raw)[:, 0]


class _Tracks:
    """Operations within each track of a table of (n, m) values."""

    def __init__(self, starts: Pixels, rows: int) -> None:
        self._starts, self._lengths = starts, np.diff(starts, append=rows)
        self._before, self._after = np.arange(rows) - 1, np.arange(rows) + 1
        ends, alone = starts + self._lengths - 1, self._lengths == 1
        self._before[starts], self._after[ends] = starts + ~alone, ends - ~alone
        self._inner = (self._before != self._after)[:, None]

    def means(self, values: Floats) -> Floats:
        """One row for each track."""
        means: Floats = np.add.reduceat(values, self._starts) / self._lengths[:, None]
        return means

    def by_row(self, values: Floats) -> Floats:
        return np.repeat(values, self._lengths, axis=0)

    def mean(self, values: Floats) -> Floats:
        return self.by_row(self.means(values))

    def beside(self, values: Floats) -> Floats:
        """The mean of the rows before and after."""
        return (values.take(self._before, axis=0) + values.take(self._after, axis=0)) / 2

    def jitter(self, values: Floats) -> Floats:
        """Second differences, scaled to the size of white noise."""
        jitter: Floats = (values - self.beside(values)) * (self._inner * np.sqrt(2 / 3))
        return jitter


def _features(profiles: Floats, window: Window) -> Floats:
    """Each profile's shape, and its contrast against its background: both free of the light."""
    background = profiles @ forms(window).background
    # The last two coefficients rest on a few pixels at the rim.
    contrast = profiles[:, :-2] - background[:, None]
    strength = np.sqrt(contrast**2 @ window.radii_px[:-2])
    relative = strength / (strength + np.abs(background) * window.radius_px / 4)
    return np.column_stack([contrast / strength[:, None], relative])


def _about_curve(
    sizes: Floats, values: Floats, tracks: _Tracks, degree: int, size_noise: float
) -> tuple[Floats, Floats]:
    """Fit (n, m) values, of mean zero in each track, to size. Gives the residuals and the slopes.

    The tracers share one polynomial. They differ a little, so each also has its own offset and,
    if it moves enough, its own slope. Least squares would bend the curve towards the noise that a
    row's size and values share, so the neighbouring frames serve as instrumental variables.
    """
    half_range = np.ptp(sizes) / 2
    place = (sizes[:, 0] - sizes.min()) / half_range - 1
    terms = legendre.legvander(place, degree)[:, 1:]
    slopes = legendre.legvander(place, degree - 1) @ legendre.legder(np.eye(degree + 1))[:, 1:]
    terms = terms - tracks.mean(terms)
    instruments = tracks.beside(terms)
    shared = np.linalg.lstsq(instruments.T @ terms, instruments.T @ values, rcond=1e-8)[0]
    residuals, own, lever = values - terms @ shared, terms[:, :1], instruments[:, :1]
    movement = np.abs(tracks.means(lever * own)) + (_MOVES * size_noise / half_range) ** 2
    own_slope = tracks.by_row(tracks.means(lever * residuals) / movement)
    tangents = slopes @ shared
    tangents += own_slope
    tangents /= half_range
    own_slope *= own
    residuals -= own_slope
    return residuals, tangents


def _step_along(residuals: Floats, tangents: Floats, noise: Floats) -> Floats:
    """The change of size that best explains each row's residual, by generalised least squares."""
    # The residuals add the errors that change too slowly to show in differences.
    covariance = noise + residuals.T @ residuals / len(residuals)
    covariance += 1e-3 * np.diag(np.diag(covariance))
    weights = tangents @ np.linalg.pinv(covariance, hermitian=True)
    gain = np.einsum("nk,nk->n", weights, tangents)
    step: Floats = np.einsum("nk,nk->n", weights, residuals) / np.maximum(gain, 1e-300)
    return step[:, None]
