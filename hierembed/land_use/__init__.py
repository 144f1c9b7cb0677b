"""The land-use study: labels for places, splits, the probe beside its baselines, and the folder of results."""
