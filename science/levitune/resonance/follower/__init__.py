"""A recursive filter that follows a resonance in time, at a constant cost for each step."""
