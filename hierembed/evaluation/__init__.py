"""Next-place scores of a model, beside those of baselines that only count."""
