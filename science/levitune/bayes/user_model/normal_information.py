"""Expected nats from predictions with normal noise, each by the quickest method that is accurate.

`predictions` has shape (designs, draws, values). `noise_sd` broadcasts to it, with three axes.
"""

import math

import numpy as np

from levitune.base.compiled import compiled, compiled_helper
from levitune.base.values import Floats
from levitune.bayes.information import divergences, entropy_information, normal_pairings

_PAIRED_DRAWS = 400
_SLIGHT_NATS = 0.03
_SMOOTH_NATS = 0.5  # below it, the noise hides any shape that four moments do not show
_SMOOTH_SHARE = 0.01  # of the information, which those moments may take away
_CELL_SD = 0.6
_KERNEL = np.exp(-0.5 * np.arange(-9, 10) ** 2 / (_CELL_SD**-2 - 0.25))
_KERNEL /= _KERNEL.sum()
_MAX_CELLS = 2000
_DRAWS_PER_OUTCOME = 30  # with fewer, the draws show as separate bumps


def gaussian_bound(predictions: Floats, noise_sd: Floats) -> Floats:
    """The information if the data were normally distributed, which is an upper bound."""
    _, draws, values = predictions.shape
    noise, about_noise = np.square(noise_sd), 0.0
    if noise_sd.shape[1] > 1:
        noise = noise.mean(axis=1, keepdims=True)
        about_noise = np.mean(0.5 * np.log(noise) - np.log(noise_sd), axis=(1, 2)) * values
    if values == 1:
        means = predictions[..., 0]
        across = means.T.flags.c_contiguous
        variance = _variances(np.ascontiguousarray(means.T if across else means), across)
        return np.asarray(0.5 * np.log(1 + variance / noise[:, 0, 0]) + about_noise)
    centred = predictions - np.einsum("ijk->ik", predictions)[:, None] / draws
    scaled = centred / np.sqrt(noise * draws)
    gram = scaled.mT @ scaled if values < draws else scaled @ scaled.mT
    return np.asarray(0.5 * np.log1p(np.linalg.eigvalsh(gram).clip(0)).sum(axis=1) + about_noise)


def expected_nats(predictions: Floats, noise_sd: Floats, seed: int) -> Floats:
    if predictions.shape[2] > 1:
        return _of_several(predictions[:, :_PAIRED_DRAWS], noise_sd[:, :_PAIRED_DRAWS], seed)
    means, sd = predictions[..., 0], noise_sd[..., 0]
    if sd.shape[1] == 1:
        nats = _of_steady_noise(np.divide(means, sd * _CELL_SD, order="C"))
        doubtful = nats > math.log(means.shape[1] / _DRAWS_PER_OUTCOME)
    else:
        bound, gap = gaussian_bound(predictions, noise_sd), _negentropy(means, sd)
        nats = bound - gap
        doubtful = (bound > _SMOOTH_NATS) | (gap > np.minimum(0.1 * bound, 0.01))
    if doubtful.any():
        sd = np.broadcast_to(sd, means.shape)
        nats[doubtful] = entropy_information(means[doubtful], sd[doubtful])
    return nats


def _of_several(predictions: Floats, noise_sd: Floats, seed: int) -> Floats:
    nats, sd = gaussian_bound(predictions, noise_sd), np.broadcast_to(noise_sd, predictions.shape)
    z = np.random.default_rng(seed).standard_normal(predictions.shape[1:])
    z = (z - z.mean(axis=0)) / z.std(axis=0)
    for row in np.flatnonzero(nats > _SLIGHT_NATS):
        nats[row] = divergences(normal_pairings(predictions[row], sd[row], z)).mean()
    return nats


def _negentropy(means: Floats, sd: Floats) -> Floats:
    """How far the data's entropy falls short of a normal one's, by their skewness and kurtosis."""
    centred, noise = means - means.mean(axis=1, keepdims=True), np.square(sd)
    terms = np.square(centred) + 3 * noise
    variance = terms.mean(axis=1) - 2 * noise.mean(axis=1)
    skewness = np.mean(centred * terms, axis=1) / variance**1.5
    fourth = np.square(terms).mean(axis=1) - 6 * np.square(noise).mean(axis=1)
    return np.asarray(skewness**2 / 12 + (fourth / variance**2 - 3) ** 2 / 48)


@compiled
def _variances(means: Floats, across: bool) -> Floats:
    """Of each row or, `across` the rows, of each column."""
    rows, columns = means.shape
    count, size = (rows, columns) if across else (columns, rows)
    first, second = np.zeros(size), np.zeros(size)
    for row in range(rows):
        if across:
            for n in range(columns):
                step = means[row, n] - means[0, n]
                first[n] += step
                second[n] += step * step
        else:
            one = two = 0.0
            for n in range(columns):
                step = means[row, n] - means[row, 0]
                one += step
                two += step * step
            first[row], second[row] = one, two
    for n in range(size):
        second[n] = second[n] / count - (first[n] / count) ** 2
    return second


@compiled
def _of_steady_noise(means: Floats) -> Floats:
    """For each row of means, which are in cells: from four moments if the noise hides the rest."""
    designs, draws = means.shape
    nats = np.empty(designs)
    for row in range(designs):
        centre = second = third = fourth = 0.0
        for n in range(draws):
            centre += means[row, n] / draws
        for n in range(draws):
            step = (means[row, n] - centre) * _CELL_SD
            second += step**2 / draws
            third += step**3 / draws
            fourth += step**4 / draws
        bound, variance = 0.5 * math.log1p(second), 1 + second
        gap = third**2 / variance**3 / 12 + ((fourth - 3 * second**2) / variance**2) ** 2 / 48
        smooth = bound <= _SMOOTH_NATS and gap <= _SMOOTH_SHARE * bound
        nats[row] = bound - gap if smooth else _binned(means[row])
    return nats


@compiled_helper
def _binned(means: Floats) -> float:
    """The entropy of the data on a grid, less the noise's. Means too far apart give infinity.

    Each mean is shared among three cells in a way that adds a variance of exactly a quarter.
    """
    low = high = means[0]
    for mean in means:
        low, high = min(low, mean), max(high, mean)
    if not high - low < _MAX_CELLS:
        return np.inf
    counts = np.zeros(int(high - low) + 4)
    for mean in means:
        cell = int(mean - low)
        beyond = mean - low - cell
        before, after = 0.5 * (1 - beyond) ** 2, 0.5 * beyond**2
        counts[cell] += before
        counts[cell + 1] += 1 - before - after
        counts[cell + 2] += after
    density = np.zeros(len(counts) + len(_KERNEL))
    for cell in range(len(counts)):
        share = counts[cell] / len(means)
        for k in range(len(_KERNEL)):
            density[cell + k] += share * _KERNEL[k]
    entropy = 0.0
    for height in density:
        entropy -= height * math.log(height + 1e-30)
    return entropy - 0.5 * math.log(2 * math.pi * math.e / _CELL_SD**2)
