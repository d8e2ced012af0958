early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: val/mae
  patience: 2 # rounds
  min_delta: 0.0
