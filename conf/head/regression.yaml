# @package _global_
head:
  _target_: crowdnet.model.heads.Head
  gated: null # null: wherever cells of a fixed size add up to the count

loss:
  _target_: crowdnet.model.losses.RegressionLoss
  delta: 3.0
