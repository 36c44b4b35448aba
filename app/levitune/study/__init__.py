"""Many simulated campaigns, to compare strategies."""
