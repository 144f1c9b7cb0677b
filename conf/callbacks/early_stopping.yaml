# Also stop once the validation accuracy has stalled.
defaults:
  - default

early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val_acc_at_1
  mode: max
  patience: 3
