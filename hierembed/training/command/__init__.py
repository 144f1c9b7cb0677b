"""The train command: Hydra's settings and sweeps, run folders, resuming and W&B."""
