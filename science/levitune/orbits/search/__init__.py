"""Where planets may be, and how many: periodograms, starts for the sampler, and the counts."""
