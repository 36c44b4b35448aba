"""Measured rates made up from the model's own equations, with no traces."""

import numpy as np

from levitune.resonance.measurements import MEASURED, Deviations, Measurements
from levitune.resonance.tracers.following import Sightings

BAND_HZ = (3.5e6, 4.0e6)


def measure(half_widths, rng, tracers=8, resonance_hz=3.72e6, drift_hz=0.0, lost=0):
    """Each experiment sees `lost` tracers fewer than the one before."""
    frequency_hz = resonance_hz + 2e4 * np.array(half_widths, float)
    count, lasting = len(frequency_hz), rng.normal(0, 0.18, tracers)
    detuning = (frequency_hz - resonance_hz - drift_hz * np.arange(count)) / 2e4
    means, deviations = [], []
    for index, mean in enumerate(np.log(30 / (1 + detuning**2) + 0.15)):
        name = np.arange(tracers - lost * index)
        rates = mean + lasting[name] + rng.normal(0, 0.19, len(name))
        sightings = Sightings(name, np.full((len(name), 2, 2), np.nan))
        means.append(rates.mean())
        deviations.append(Deviations(sightings, rates - means[-1], np.full(len(name), 0.07**2)))
    kind, variance = np.full(count, MEASURED), np.full(count, 0.02**2)
    loadings = np.column_stack([np.full(count, 0.03), np.linspace(-0.02, 0.02, count)])
    return Measurements(
        frequency_hz,
        kind,
        np.array(means),
        variance,
        loadings,
        tuple(deviations),
        10.0 * np.arange(count),
        np.zeros(count),
    )


def first(data, count):
    fields = (
        "frequency_hz",
        "kind",
        "log_rate",
        "variance",
        "loadings",
        "deviations",
        "time_s",
        "log_drive",
    )
    return Measurements(*(getattr(data, name)[:count] for name in fields))
