"""Running domains under their leases: visits, their results, and checkpoints."""
