"""Priors, samplers, evidence, information and stopping, for any experiment."""
