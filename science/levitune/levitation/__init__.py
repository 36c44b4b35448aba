"""The levitation cell: physics, likelihood, design and checks."""
