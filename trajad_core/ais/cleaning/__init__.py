"""From valid rows to reports that make sense together, cut into trajectories."""
