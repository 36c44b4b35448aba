"""The mean rate against frequency: one or two modes and a floor, times a smooth background."""

import math
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from levitune.base.compiled import compiled, compiled_helper
from levitune.base.values import Arrays, Floats, Indices

BACKGROUND_MEAN = np.array([0.0, 0.5, 0.0, 0.0, 0.0])
"""A mode bends the curve upwards on whichever side it lies. Only an antiresonance bends it down."""
BACKGROUND_TERMS = len(BACKGROUND_MEAN)
_TILT_SD, _BEND_SD, _ODD_BEND_SD, _FAR_BEND_SD = 1.4, 2.2, 1.4, 3.0
_FAR, _FARTHEST = 0.4, 1.5  # in distances to the neighbouring mode


@dataclass(frozen=True)
class Curves:
    """n draws. The modes are Lorentzians; `peaks.describe` gives the top of the whole curve."""

    height_per_s: Floats
    centre_hz: Floats
    """At the latest experiment."""
    width_hz: Floats
    floor_per_s: Floats
    second_height_per_s: Floats
    second_centre_hz: Floats
    second_width_hz: Floats
    neighbour_hz: Floats
    """How far away the nearest of the modes is that make the background."""
    background: Floats
    """(n, terms), with a normal prior of unit variance about `BACKGROUND_MEAN`."""

    @classmethod
    def of(cls, centre_hz: Floats, **terms: Floats) -> Self:
        """The terms that are not given are absent."""
        zero, one = np.zeros(len(centre_hz)), np.ones(len(centre_hz))
        absent = {field.name: zero for field in fields(cls)}
        absent |= {"width_hz": one, "second_width_hz": one, "centre_hz": centre_hz}
        return cls(**absent | {"background": np.zeros((len(zero), BACKGROUND_TERMS))} | terms)

    @classmethod
    def lorentzian(cls, cells: Arrays) -> Self:
        return cls.of(
            cells["resonance_hz"],
            height_per_s=cells["peak_rate_per_s"],
            width_hz=cells["half_width_hz"],
        )

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([vars(part)[f.name] for part in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.centre_hz)

    def __getitem__(self, index: Indices | slice) -> Self:
        return type(self)(*(column[index] for column in vars(self).values()))

    def modes(self) -> Floats:
        """(8, n), in the order that `sum_of_modes` and `background_basis` read."""
        return np.array(list(vars(self).values())[:8])

    def terms(self, frequency_hz: Floats, since_hz: Floats | None = None) -> tuple[Floats, Floats]:
        """The modes and floor alone, (F, n), and the background's basis, (F, terms, n).

        They are those of a time since which the curves have moved up by `since_hz`, (F, n) or (n,).
        """
        since_hz = np.zeros(len(self)) if since_hz is None else since_hz
        return _terms(self.modes(), frequency_hz[:, None] + since_hz)

    def log_rate(self, frequency_hz: Floats, since_hz: Floats | None = None) -> Floats:
        """μ: the tracers' mean ln λ, of shape (F, n)."""
        modes, basis = self.terms(frequency_hz, since_hz)
        return np.asarray(np.log(modes) + np.einsum("fkn,nk->fn", basis, self.background))

    def derivatives(self, frequency_hz: Floats, since_hz: Floats) -> Floats:
        """Of ln(modes + floor), each (F, n): once and twice by frequency, and by ln width."""
        return _derivatives(self.modes(), frequency_hz[:, None] + since_hz)

    def tilt_per_hz(self) -> Floats:
        """The slope of μ at the first mode, for each unit of the background's first term."""
        return np.asarray(_TILT_SD / np.hypot(self.neighbour_hz, 2 * self.width_hz))

    def background_at(self, frequency_hz: Floats) -> Floats:
        """The factor on each curve at a frequency of its own."""
        basis = _terms(self.modes(), frequency_hz[None])[1][0]
        return np.asarray(np.exp(np.einsum("kn,nk->n", basis, self.background)))


@compiled_helper
def sum_of_modes(modes: Floats, n: int, frequency_hz: float) -> float:
    first = (frequency_hz - modes[1, n]) / modes[2, n]
    second = (frequency_hz - modes[5, n]) / modes[6, n]
    return float(modes[0, n] / (1 + first**2) + modes[3, n] + modes[4, n] / (1 + second**2))


@compiled_helper
def background_basis(
    modes: Floats, n: int, frequency_hz: float
) -> tuple[float, float, float, float, float]:
    """A tilt, an even and an odd bend, and one more bend far out on either side.

    A mode at x = ±1 adds −2 ln(1 ∓ x) = ±2x + x² ± 2x³/3 + …, which sets their sizes. It is no
    sharper than this one. Far away all level off.
    """
    detuning_hz = frequency_hz - modes[1, n]
    scale2 = modes[7, n] ** 2 + (2 * modes[2, n]) ** 2 + (detuning_hz / _FARTHEST) ** 2
    x = detuning_hz / math.sqrt(scale2)
    root = math.sqrt(1 + x * x)
    beyond = max(abs(x) - _FAR, 0.0)
    far = _FAR_BEND_SD * beyond * beyond / (1 + beyond)
    return (
        _TILT_SD * x,
        _BEND_SD * (root - 1),
        _ODD_BEND_SD * (x - x / root),
        far * (x < 0),
        far * (x > 0),
    )


@compiled
def _terms(modes: Floats, frequency_hz: Floats) -> tuple[Floats, Floats]:
    frequencies, count = frequency_hz.shape
    total, basis = np.empty(frequency_hz.shape), np.empty((frequencies, BACKGROUND_TERMS, count))
    for f in range(frequencies):
        for n in range(count):
            total[f, n] = sum_of_modes(modes, n, frequency_hz[f, n])
        for n in range(count):
            a, b, c, d, e = background_basis(modes, n, frequency_hz[f, n])
            basis[f, 0, n], basis[f, 1, n], basis[f, 2, n] = a, b, c
            basis[f, 3, n], basis[f, 4, n] = d, e
    return total, basis


@compiled
def _derivatives(modes: Floats, frequency_hz: Floats) -> Floats:
    found = np.empty((3, *frequency_hz.shape))
    for f in range(frequency_hz.shape[0]):
        for n in range(frequency_hz.shape[1]):
            total, slope, bend, by_width = modes[3, n], 0.0, 0.0, 0.0
            for row in (0, 4):
                per_hz = 1 / modes[row + 2, n]
                x = (frequency_hz[f, n] - modes[row + 1, n]) * per_hz
                share = 1 / (1 + x * x)
                rate = modes[row, n] * share
                total += rate
                slope -= 2 * x * share * rate * per_hz
                bend += (6 * x * x - 2) * share**2 * rate * per_hz**2
                by_width += 2 * x * x * share * rate
            found[0, f, n], found[2, f, n] = slope / total, by_width / total
            found[1, f, n] = bend / total - (slope / total) ** 2
    return found
