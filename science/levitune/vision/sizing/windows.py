"""Small windows around tracers, and what a radial fit says about each."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from levitune.base.values import Floats
from levitune.vision.formats.source import Pixels
from levitune.vision.sizing.radial import fit_windows

SIGNIFICANT = 80.0
"""Signal that noise does not reach, even at the best of a million places."""
ROUND = 0.35
"""The most asymmetry that one tracer shows. Two that touch show more."""
_STARTS = 10
_LEAST_GREY_LEVELS = 5


@dataclass(frozen=True)
class Window:
    """The disc that is fitted. It stops short of an isolated neighbour's image."""

    diameter_px: float

    @cached_property
    def radius_px(self) -> float:
        return max(0.9 * self.diameter_px, 4.0)

    @cached_property
    def knot_px(self) -> float:
        return max(1.0, self.radius_px / 48)

    @cached_property
    def radii_px(self) -> Floats:
        """The radius that each coefficient of a profile belongs to."""
        return (np.arange(int(self.radius_px / self.knot_px) + 2) + 0.5) * self.knot_px

    def cut(self, pixels: Pixels, xy: Floats) -> tuple[Pixels, Floats]:
        """Copies (n, H, W) with room to recentre, kept inside the frame, and their corners."""
        half = math.ceil(self.radius_px + self.diameter_px / 4) + 1
        height, width = (min(2 * half + 1, length) for length in pixels.shape)
        lowest, rightmost = pixels.shape[0] - height, pixels.shape[1] - width
        corners = np.minimum(np.maximum(np.rint(xy).astype(int) - half, 0), (rightmost, lowest))
        # sliding_window_view gives the same, but its checks take as long as the copying.
        views = as_strided(pixels, (lowest + 1, rightmost + 1, height, width), 2 * pixels.strides)
        return views[corners[:, 1], corners[:, 0]].astype(np.float32, copy=False), corners


class Fits(NamedTuple):
    state: Floats
    """(n, 4): the centre's x and y, and the background's slope along each."""
    profiles: Floats
    """(n, K)"""
    signal: Floats
    """The energy of the radial pattern, in variances of a pixel's noise."""
    clutter: Floats
    """The same for what is neither radial nor noise."""
    variance: Floats
    """Of a pixel's noise in this window."""

    @property
    def asymmetry(self) -> Floats:
        return self.clutter / np.maximum(self.signal, 1e-9)

    def take(self, which: Pixels | slice) -> "Fits":
        return Fits(*(column[which] for column in self))

    def joined(self, other: "Fits") -> "Fits":
        return Fits(*map(np.concatenate, zip(self, other, strict=True)))

    def scaled(self, factor: float) -> "Fits":
        return self._replace(signal=self.signal * factor, clutter=self.clutter * factor)


def fit(pixels: Pixels, state: Floats, window: Window, noise: float) -> Fits:
    """Fit every window, starting from ``state``. A centre that wanders off gets no signal."""
    patches, corners = window.cut(pixels, state[:, :2])
    fitted = state.copy()
    fitted[:, :2] -= corners
    profiles, power = np.empty((len(state), len(window.radii_px))), np.empty((len(state), 3))
    fit_windows(patches, fitted, window.radius_px, window.knot_px, profiles, power)
    fitted[:, :2] += corners
    stayed = np.hypot(*(fitted - state)[:, :2].T) < window.diameter_px / 2
    stayed &= np.isfinite(power[:, 0])
    scale = power[:, 2] / max(noise**2, 1e-30)
    signal = np.where(stayed, power[:, 0] * scale, 0.0)
    # Noise is greater where the light is, so a third more than the frame's is allowed for.
    clutter = np.fmax(power[:, 1] * scale - 1.3 * power[:, 2], 0.0)
    variance = np.fmin(power[:, 1], 1.3 * noise**2)
    return Fits(np.where(stayed[:, None], fitted, state), profiles, signal, clutter, variance)


def acquire(pixels: Pixels, xy: Floats, window: Window, noise: float) -> Fits:
    """Fit what lies near rough positions.

    Fine rings can trap a centre, so poor fits start again nearby.
    """
    start = np.column_stack([xy, np.zeros_like(xy)])
    fits = fit(pixels, start, window, noise)
    poor = np.flatnonzero((fits.asymmetry > ROUND / 2) | (fits.signal == 0))
    if len(poor):
        spiral = np.sqrt(np.arange(1, _STARTS + 1) / _STARTS) * np.exp(2.4j * np.arange(_STARTS))
        shifts = np.column_stack([spiral.real, spiral.imag, np.zeros((_STARTS, 2))])
        starts = start[poor, None] + shifts * window.diameter_px / 7
        again = fit(pixels, starts.reshape(-1, 4), window, noise)
        best = again.signal.reshape(-1, _STARTS).argmax(axis=1) + _STARTS * np.arange(len(poor))
        better = again.signal[best] > fits.signal[poor]
        for column, retried in zip(fits, again, strict=True):
            column[poor[better]] = retried[best[better]]
    if pixels.dtype.kind == "f":
        return fits
    # Compression wipes out noise, and leaves blotches that would stand far above what is left.
    return fits.take(np.ptp(fits.profiles[:, 1:-2], axis=1) > _LEAST_GREY_LEVELS)
