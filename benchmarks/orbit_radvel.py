"""The peer for `orbit_speed`. It runs in an environment that has radvel, without levitune."""

import json
import sys
import time

import emcee
import numpy as np
import radvel

WALKERS, BURN_IN, STEPS = 50, 1000, 5000
ELEMENTS, BASIS = "per tp e w k", "per tc secosw sesinw k"


def main(path, start):
    """`start` holds each planet's period, periastron time, eccentricity, argument and amplitude."""
    time_d, velocity, sd = np.loadtxt(path, skiprows=1, unpack=True)
    given, numbers = radvel.Parameters(len(start), basis=ELEMENTS), range(1, len(start) + 1)
    for n, (period_d, periastron_d, *rest) in zip(numbers, start, strict=True):
        # Amid the data, the time of periastron depends least on the period.
        periastron_d += period_d * round((time_d.mean() - periastron_d) / period_d)
        for name, value in zip(ELEMENTS.split(), (period_d, periastron_d, *rest), strict=True):
            given[f"{name}{n}"] = radvel.Parameter(value=value)
    parameters = given.basis.to_any_basis(given, BASIS)
    for name in ("dvdt", "curv"):
        parameters[name] = radvel.Parameter(value=0.0, vary=False)
    parameters["gamma"], parameters["jit"] = radvel.Parameter(0.1), radvel.Parameter(2.0)
    model = radvel.RVModel(parameters, time_base=time_d.mean())
    posterior = radvel.posterior.Posterior(
        radvel.likelihood.RVLikelihood(model, time_d, velocity, sd)
    )
    posterior.priors += [
        radvel.prior.EccentricityPrior(len(start)),
        radvel.prior.HardBounds("jit", 0, 50),
    ]
    posterior = radvel.fitting.maxlike_fitting(posterior, verbose=False)

    # What radvel.mcmc runs in each process, without the cost of its convergence checks.
    best, names = posterior.get_vary_params(), posterior.name_vary_params()
    walkers = best + 1e-4 * np.random.default_rng(0).normal(size=(WALKERS, len(best)))
    sampler = emcee.EnsembleSampler(WALKERS, len(best), posterior.logprob_array)
    state = sampler.run_mcmc(walkers, BURN_IN)
    sampler.reset()
    began = time.process_time()
    sampler.run_mcmc(state, STEPS)
    seconds = time.process_time() - began
    chain = dict(zip(names, np.moveaxis(sampler.get_chain(), 2, 0), strict=True))
    shown = np.dstack(
        [
            column
            for n in numbers
            for column in (
                chain[f"per{n}"],
                chain[f"secosw{n}"] ** 2 + chain[f"sesinw{n}"] ** 2,
                chain[f"k{n}"],
            )
        ]
    )
    effective = WALKERS * STEPS / emcee.autocorr.integrated_time(shown, tol=0).max()
    moments = [shown.mean(axis=(0, 1)).tolist(), shown.std(axis=(0, 1)).tolist()]
    print(json.dumps([radvel.__version__, seconds, effective, *moments]))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
