"""Least-squares problems with unknown noise, whose posteriors are hard to sample."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import special

from levitune.api import Explorer, LogUniform, Model, Uniform


@dataclass
class Problem:
    curve: Callable  # of x and the parameters, in order
    priors: list
    noise: LogUniform
    x: np.ndarray
    y: np.ndarray
    start: np.ndarray
    """At or near the best fit. Only the reference answers see it."""
    twins: tuple = ()
    """The same for other modes that fit as well."""

    @property
    def names(self):
        return [f"b{n + 1}" for n in range(len(self.priors))]

    def fit(self, seed):
        model = Model(
            priors={**dict(zip(self.names, self.priors, strict=True)), "s": self.noise},
            candidates={"x": np.unique(self.x)},
            predict=lambda x, **b: self.curve(x, *(b[name] for name in self.names)),
            noise_sd="s",
        )
        explorer = Explorer(model, seed=seed)
        for x, y in zip(self.x, self.y, strict=True):
            explorer.tell({"x": x}, y)
        return explorer.results

    def squares(self, b):
        """The sum of squares for each row of parameters."""
        with np.errstate(all="ignore"):
            return np.square(self.curve(self.x, *b.T[..., None]) - self.y).sum(axis=1)


def line():
    x = np.linspace(0, 1, 30)
    y = 1 + 2 * x + np.random.default_rng(0).normal(0, 0.001, 30)
    priors, noise = [Uniform(low=-10, high=10)] * 2, LogUniform(low=1e-4, high=10)
    return Problem(lambda x, a, b: a + b * x, priors, noise, x, y, np.array([1.0, 2.0]))


def gauss(x, height, centre, width):
    return height * np.exp(-(((x - centre) / width) ** 2))


CERTIFIED = {
    "Misra1a": lambda x, a, b: a * (1 - np.exp(-b * x)),
    "BoxBOD": lambda x, a, b: a * (1 - np.exp(-b * x)),
    "Chwirut2": lambda x, a, b, c: np.exp(-a * x) / (b + c * x),
    "Eckerle4": lambda x, a, b, c: a / b * np.exp(-0.5 * ((x - c) / b) ** 2),
    "MGH10": lambda x, a, b, c: a * np.exp(b / (x + c)),
    "Bennett5": lambda x, a, b, c: a * (b + x) ** (-1 / c),
    "Thurber": lambda x, a, b, c, d, e, f, g: (
        (a + x * (b + x * (c + x * d))) / (1 + x * (e + x * (f + x * g)))
    ),
    "Gauss1": lambda x, a, b, *rest: a * np.exp(-b * x) + gauss(x, *rest[:3]) + gauss(x, *rest[3:]),
}


def certified(name, folder):
    """One of NIST's reference data sets, with priors a factor of three about its second start.

    Where that leaves out the certified value, the prior reaches half as far again beyond that.
    """
    text = (Path(folder) / f"{name}.dat").read_text()
    rows = re.findall(r"^\s*b\d+ =(.*)$", text, re.MULTILINE)
    _, second, best, _ = np.array([row.split() for row in rows], dtype=float).T
    y, x = np.loadtxt(text.splitlines()[60:]).T
    priors = []
    for start, value in zip(second, best, strict=True):
        low, high = sorted((start / 3, start * 3))
        if not low < value < high:
            low, high = min(low, value / 1.5), max(high, value * 1.5)
        priors.append(Uniform(low=low, high=high))
    sd = float(re.search(r"Residual Standard Deviation:(.*)", text)[1])
    # Gauss1's two peaks may change places within these priors.
    twins = (best[[0, 1, 5, 6, 7, 2, 3, 4]],) if name == "Gauss1" else ()
    noise = LogUniform(low=sd / 100, high=sd * 1e4)
    return Problem(CERTIFIED[name], priors, noise, x, y, best, twins)


def others(rng):
    """Problems from the lab, with fresh truths and noise. Ranges marked "log" are log-uniform.

    They test the sampler only as long as it has not been tuned on them. Replace any that it is.
    """

    def make(curve, ranges, truth, x, sd, *swaps):
        priors = [(LogUniform if len(r) > 2 else Uniform)(low=r[0], high=r[1]) for r in ranges]
        truth = np.array(truth) * rng.uniform(0.9, 1.1, len(truth))
        y = curve(x, *truth) + rng.normal(0, sd, len(x))
        twins = tuple(np.array(swap(*truth)) for swap in swaps)
        return Problem(curve, priors, LogUniform(low=1e-6, high=1e3), x, y, truth, twins)

    def line_at(x, centre, width):
        return 1 / (1 + ((x - centre) / width) ** 2)

    span, log = np.linspace, "log"
    return {
        "Cauchy glass": make(
            lambda x, a, b, c: a + b / x**2 + c / x**4,
            [(1, 3), (-1, 1), (-1, 1)], [1.5, 0.0042, 0.0001], span(0.55, 0.7, 16), 2e-6,
        ),
        "thermistor": make(
            lambda x, a, b, c: 1 / (a + b * np.log(x) + c * np.log(x) ** 3),
            [(1e-4, 1e-2, log), (1e-5, 1e-3, log), (1e-9, 1e-5, log)], [1.1e-3, 2.4e-4, 9e-8],
            np.geomspace(3e3, 3e4, 14), 0.002,
        ),
        "Planck": make(
            lambda x, a, t: a / x**5 / np.expm1(14388 / (x * t)),
            [(1, 1e8, log), (300, 2e4, log)], [4e3, 2800], span(8, 14, 20), 1e-5,
        ),
        "beam waist": make(
            lambda x, w, at, reach: w * np.sqrt(1 + ((x - at) / reach) ** 2),
            [(0.1, 1e3, log), (-100, 20), (0.1, 1e3, log)], [25, -8, 6], span(20, 60, 17), 0.01,
        ),
        "knife edge": make(
            lambda x, top, at, w, dark: dark + top * special.ndtr((x - at) / w),
            [(0, 100), (0, 50), (0.01, 30, log), (-10, 10)], [7, 31, 0.9, 0.2],
            span(0, 50, 70), 0.02,
        ),
        "Fano": make(
            lambda x, a, q, c, w: a * (q + (x - c) / w) ** 2 * line_at(x, c, w),
            [(0.01, 100, log), (-10, 10), (0, 20), (0.02, 10, log)], [0.8, -1.7, 12, 0.5],
            span(0, 20, 90), 0.02,
        ),
        "driven mass": make(
            lambda x, a, f, q: a / np.sqrt((f**2 - x**2) ** 2 + (f * x / q) ** 2),
            [(1, 1e6, log), (10, 200), (1, 1e3, log)], [900, 60, 4], span(5, 35, 24), 1e-5,
        ),
        "fringes": make(
            lambda x, a, k, w, base: base + a * np.cos(k * x) ** 2 * np.sinc(w * x) ** 2,
            [(0, 10), (1, 25), (0.02, 3, log), (-2, 2)], [3, 13, 0.35, 0.1], span(-3, 3, 110), 0.05,
        ),
        "rise and fall": make(
            lambda x, a, k, q: a * (np.exp(-k * x) - np.exp(-q * x)) / (q - k),
            [(0.1, 100, log), (0.01, 30, log), (0.01, 30, log)], [6, 0.4, 1.9],
            span(0.1, 8, 26), 0.003, lambda a, k, q: (a, q, k),
        ),
        "Gompertz": make(
            lambda x, top, lag, rate: top * np.exp(-lag * np.exp(-rate * x)),
            [(1, 1e5, log), (0.1, 50), (0.005, 5, log)], [300, 6, 0.2], span(0, 6, 19), 0.005,
        ),
        "Langevin": make(
            lambda x, top, k, slope: top * (1 / np.tanh(k * x) - 1 / (k * x)) + slope * x,
            [(0.1, 1e3, log), (0.05, 50, log), (-20, 20)], [12, 1.4, -0.3],
            span(0.1, 2, 22), 2e-4,
        ),
        "Morse": make(
            lambda x, depth, a, at, c: c + depth * np.expm1(-a * (x - at)) ** 2,
            [(0.1, 100, log), (0.1, 5), (0.2, 4), (-50, 50)], [4.7, 1.9, 0.74, -4],
            span(0.9, 1.6, 21), 1e-4,
        ),
        "two lines": make(
            lambda x, a, c, w, b, d, v: a * line_at(x, c, w) + b * line_at(x, d, v),
            [(0, 10), (0, 30), (0.1, 10, log)] * 2, [3, 9, 2.5, 0.7, 19, 0.6],
            span(0, 30, 80), 0.02, lambda a, c, w, b, d, v: (b, d, v, a, c, w),
        ),
    }  # fmt: skip
