# @package _global_
head:
  _target_: crowdnet.model.heads.Head

loss:
  _target_: crowdnet.training.losses.RegressionLoss
  delta: 3.0
