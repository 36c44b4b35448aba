"""The peer for `orbit_speed`. It runs in an environment that has radvel, without levitune."""

import json
import sys
import time

import emcee
import numpy as np
import radvel

WALKERS, BURN_IN, STEPS = 50, 500, 3000
BASIS = "per tc secosw sesinw k"


def main(path, start):
    """`start` holds the true period, periastron time, eccentricity, argument and amplitude."""
    time_d, velocity, sd = np.loadtxt(path, skiprows=1, unpack=True)
    given = radvel.Parameters(1, basis="per tp e w k")
    for name, value in zip(("per1", "tp1", "e1", "w1", "k1"), start, strict=True):
        given[name] = radvel.Parameter(value=value)
    parameters = given.basis.to_any_basis(given, BASIS)
    for name in ("dvdt", "curv"):
        parameters[name] = radvel.Parameter(value=0.0, vary=False)
    parameters["gamma"], parameters["jit"] = radvel.Parameter(0.1), radvel.Parameter(2.0)
    model = radvel.RVModel(parameters, time_base=time_d.mean())
    posterior = radvel.posterior.Posterior(
        radvel.likelihood.RVLikelihood(model, time_d, velocity, sd)
    )
    posterior.priors += [radvel.prior.EccentricityPrior(1), radvel.prior.HardBounds("jit", 0, 50)]
    posterior = radvel.fitting.maxlike_fitting(posterior, verbose=False)

    # What radvel.mcmc runs in each process, without the cost of its convergence checks.
    best, names = posterior.get_vary_params(), posterior.name_vary_params()
    walkers = best + 1e-3 * np.random.default_rng(0).normal(size=(WALKERS, len(best)))
    sampler = emcee.EnsembleSampler(WALKERS, len(best), posterior.logprob_array)
    state = sampler.run_mcmc(walkers, BURN_IN)
    sampler.reset()
    began = time.perf_counter()
    sampler.run_mcmc(state, STEPS)
    seconds = time.perf_counter() - began
    chain = dict(zip(names, np.moveaxis(sampler.get_chain(), 2, 0), strict=True))
    shown = np.dstack([chain["per1"], chain["secosw1"] ** 2 + chain["sesinw1"] ** 2, chain["k1"]])
    effective = WALKERS * STEPS / emcee.autocorr.integrated_time(shown, tol=0).max()
    moments = [shown.mean(axis=(0, 1)).tolist(), shown.std(axis=(0, 1)).tolist()]
    print(json.dumps([radvel.__version__, seconds, effective, *moments]))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
