"""The measure of size: one fixed function of a tracer's radial profile.

With c(r) the profile less its background, and dA an element of the window's area,

    size⁴ = 4 ∫ r³ c² dA / ∫ r c′² dA.

It grows when rings move outwards and when edges blur, which is all that defocus does. It is the
same for a dark and a bright tracer, and for any level of light. The constant makes it the radius
of gyration for a Gaussian spot.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import i0e

from levitune.base.compiled import compiled
from levitune.base.values import Floats
from levitune.vision.sizing.windows import Window
from levitune.vision.threads import one_thread

_BLUR_PX = 0.8  # Finer detail is aliased, and changes as a tracer crosses a pixel.
_TAPER = 0.7  # the outer share of the radius over which the weight falls to nothing
_RIM = 0.78  # the share of the radius beyond which the profile counts as background


class Forms(NamedTuple):
    """Linear maps and quadratic forms on a profile's K coefficients."""

    radii_px: Floats
    contrast: Floats
    """(K, radii): c at each radius."""
    background: Floats
    energies: Floats
    """(2, K, K): the two integrals of the measure."""
    noise: Floats
    """(K, K): the coefficients' covariance when each pixel has a variance of one."""
    noise_energies: Floats
    """(2,): what that noise adds to each integral."""


@lru_cache(maxsize=16)
@one_thread()
def forms(window: Window) -> Forms:
    step = window.knot_px / 2
    r = np.arange(step / 2, window.radius_px, step)
    area = 2 * np.pi * r * step
    # Each spline is joined by its mirror image, as in the fit.
    basis = sum(_spline((side * r[:, None] - window.radii_px) / window.knot_px) for side in (1, -1))
    assert isinstance(basis, np.ndarray)
    ties = np.diff(np.eye(len(window.radii_px)), axis=0)
    noise = np.linalg.inv(basis.T @ (area[:, None] * basis) + 0.01 * ties.T @ ties).astype(float)
    # A Gaussian blur of the image, as it acts on a radial profile.
    blur = r * np.exp(-0.5 * ((r[:, None] - r) / _BLUR_PX) ** 2) * i0e(np.outer(r, r) / _BLUR_PX**2)
    smooth = blur / blur.sum(axis=1, keepdims=True) @ basis
    background = np.average(smooth, axis=0, weights=r * (r > _RIM * window.radius_px))
    contrast, slope = smooth - background, np.gradient(smooth, r, axis=0)
    inside = np.clip((1 - r / window.radius_px) / _TAPER, 0, 1)
    weight = area * inside**2 * (3 - 2 * inside)
    energies = np.stack([(contrast.T * weight * r**3) @ contrast, (slope.T * weight * r) @ slope])
    noise_energies = (energies * noise).sum(axis=(1, 2))
    return Forms(r, contrast.T, background, energies, noise, noise_energies)


def _spline(distance: Floats) -> Floats:
    distance = np.abs(distance)
    return np.where(distance < 0.5, 0.75 - distance**2, 0.5 * np.maximum(1.5 - distance, 0) ** 2)


def size_px(profiles: Floats, variance: Floats, window: Window) -> Floats:
    """The size of each of (n, K) profiles, given the variance of its pixels' noise."""
    form, sizes = forms(window), np.empty(len(profiles))
    _sizes(profiles, variance, form.background, form.energies, form.noise_energies, sizes)
    return sizes


@compiled
def _sizes(
    profiles: Floats,
    variance: Floats,
    background: Floats,
    energies: Floats,
    noise_energies: Floats,
    sizes: Floats,
) -> None:
    count, integrals = len(background), np.empty(2)
    for i in range(len(profiles)):
        level = 0.0
        for k in range(count):
            level += profiles[i, k] * background[k]
        for which in range(2):
            energy = 0.0
            for j in range(count):
                row = 0.0
                for k in range(count):
                    row += energies[which, j, k] * (profiles[i, k] - level)
                energy += row * (profiles[i, j] - level)
            # Noise adds to both. Left in, it would make size depend on the light.
            integrals[which] = max(energy - variance[i] * noise_energies[which], energy / 4)
        sizes[i] = np.sqrt(np.sqrt(4 * integrals[0] / integrals[1]))  # NaN for a flat profile
