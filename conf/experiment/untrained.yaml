# @package _global_
# The control: the same run with no gradient step.
trainer:
  max_epochs: 0
