"""The simulated rig and telescope."""
