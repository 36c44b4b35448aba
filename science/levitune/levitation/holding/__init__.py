"""Keeping a cell on resonance: what to drive, and when and where to probe."""
