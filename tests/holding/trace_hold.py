"""A hold on the simulated cell at trace level, in one process, with the truth noted beside it."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from levitune.bayes.campaign import Campaign
from levitune.bayes.contract import Findings, Posterior, Unusable, estimates
from levitune.levitation.holding.holder import Holder
from levitune.levitation.holding.state import HoldState
from levitune.levitation.holding.values import POOLED_PROBES, HoldSettings, Moment, Target
from levitune.levitation.science import CellScience
from levitune.levitation.settings import CellSettings

SETTINGS = CellSettings()
VPP = 5.0
STEP_S = 10.0
SETTLING_S = 4.0
"""Depths are followed only for so long before each probe."""


def calibrated(rig, seed):
    campaign = Campaign(CellScience(SETTINGS), seed=seed)
    campaign.run(rig.measure)
    return campaign.posterior()


def known(cell):
    """A calibration's posterior without the work: centred on the truth, with usual errors."""
    top, place, width, materials = np.random.default_rng(0).standard_normal((4, 500))
    rate_per_s = cell.peak_rate_per_s * np.exp(0.05 * top)
    samples = {
        "peak_rate_per_s": rate_per_s,
        "resonance_hz": cell.resonance_hz + 700 * place,
        "half_width_hz": cell.half_width_hz * np.exp(0.04 * width),
        "spread": np.full(500, cell.spread),
        "energy_density_j_m3": rate_per_s / 3 * np.exp(0.14 * materials),
    }
    return Posterior(Findings(parameters=estimates(samples), log_evidence=0), samples)


def share_of_top(cell, frequency_hz):
    return cell.energy_share(frequency_hz) / cell.energy_share(cell.truth()["resonance_hz"])


@dataclass
class Step:
    time_s: float
    steering: object
    resonance_hz: float
    share_of_top: float
    energy_share: float
    """These two are taken midway through the step."""


@dataclass
class TraceHold:
    rig: object
    posterior: object
    duration_s: float
    limits: HoldSettings = field(default_factory=HoldSettings)
    target: Target = field(default_factory=lambda: Target(amplitude_vpp=VPP))
    age_s: float | None = None
    max_vpp: float = 10.0

    def __post_init__(self):
        self.holder = Holder(SETTINGS, self.limits)
        samples, detail, now_s = self.posterior.samples, self.posterior.detail, self.rig.cell.time_s
        self.state = HoldState.start(
            SETTINGS, self.limits, samples, detail, VPP, self.duration_s, now_s, self.age_s
        )
        self.steps, self.probes, self.drops_um, self.searches = [], [], [], 0
        self.began_s, self._recent = None, deque(maxlen=POOLED_PROBES)
        self._driven_vpp, self._rng = 0.0, np.random.default_rng(self.rig.cell.seed)

    def run(self, until_s=None, may_probe=True):
        cell = self.rig.cell
        while self.began_s is None or cell.time_s - self.began_s < (until_s or self.duration_s):
            reading_k = self.read_thermometer() if self.limits.thermometer else None
            moment = Moment(
                time_s=cell.time_s,
                target=self.target,
                max_amplitude_vpp=self.max_vpp,
                driven_vpp=self._driven_vpp,
                may_probe=may_probe,
                temperature_k=reading_k,
            )
            self.state, steering = self.holder.steer(self.state, moment)
            cell.amplitude_vpp = self._driven_vpp = steering.amplitude_vpp
            if self.began_s is None and steering.sight != "searching":
                self.began_s = cell.time_s
            if steering.probe:
                self._probe(steering.probe)
                continue
            frequency_hz, time_s, resonance_hz = (
                steering.frequency_hz,
                cell.time_s,
                cell.resonance_hz,
            )
            cell.skip(STEP_S / 2, frequency_hz)
            shares = share_of_top(cell, frequency_hz), cell.energy_share(frequency_hz)
            self.steps.append(Step(time_s, steering, resonance_hz, *shares))
            cell.skip(STEP_S / 2, frequency_hz)
        return self

    @property
    def probing_s(self):
        return sum(spent_s for _, spent_s, _ in self.probes)

    def read_thermometer(self):
        """One on the lid, which shows four fifths of the warming."""
        return self._rng.normal(20 + 0.8 * self.rig.cell.warming_k, 0.02)

    def _probe(self, setting):
        cell = self.rig.cell
        setting = setting | {"hold_s": setting["hold_s"] or SETTLING_S}
        off_s = cell.time_s + setting["hold_s"]
        observation = self.rig.measure(setting)
        try:
            self._recent.append(self.holder.summarise(self.state, observation))
            recent = list(self._recent)
        except Unusable:
            recent = []
        if self.state.searching:
            self.searches += 1
        else:
            self.probes.append((off_s, cell.time_s - off_s, setting))
            if len(size_px := observation.table["size_px"]):
                trace_px = np.median(size_px.reshape(len(self.rig.tracer_of_particle), -1), axis=0)
                self.drops_um.append(np.ptp(trace_px) / cell.simulation.gain_px_per_um)
        onset_s = off_s + setting["release_s"]
        self.state = self.holder.learn(self.state, onset_s, cell.time_s - off_s, recent)[0]
