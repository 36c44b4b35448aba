"""How fast does a signal decay? Each measurement is one voltage, after a delay of our choice."""

import numpy as np

from levitune.api import Explorer, LogUniform, Model, Normal

model = Model(
    priors={"rate_per_s": LogUniform(low=0.1, high=10), "height_v": Normal(mean=1, sd=0.3)},
    candidates={"delay_s": np.linspace(0, 10, 201)},
    predict=lambda delay_s, rate_per_s, height_v: height_v * np.exp(-rate_per_s * delay_s),
    noise_sd=0.02,
    cost=lambda delay_s: 1 + delay_s,
)
noise = np.random.default_rng(0)


def measure(delay_s):
    """Talk to your instrument here. This one pretends."""
    return 1.2 * np.exp(-0.8 * delay_s) + noise.normal(0, 0.02)


if __name__ == "__main__":
    explorer = Explorer(model)
    for _ in range(12):
        setting = explorer.ask()
        explorer.tell(setting, measure(**setting))
    print(explorer.results)
