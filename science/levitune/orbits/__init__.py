"""Kepler models, the periodogram and scheduling."""
