# @package _global_
# Optuna chooses each trial from the validation losses of those before. Needs the `cluster` extra.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  sweeper:
    direction: minimize
    n_trials: 20
    n_jobs: 1
    sampler:
      seed: 0
    params:
      method.learning_rate: tag(log, interval(0.0005, 0.02))
      method.width: choice(48, 64, 96, 128)
