"""The pace of an experiment: the instruments keep it, and the designer plans by it."""

FALL_RATE_HZ = 10.0
"""How many frames a second of the fall are kept."""
HOLD_STEP_S = 0.02
"""How long a hold stays on each of several frequencies."""
