"""Many simulated campaigns, to compare strategies and to plan a run."""
