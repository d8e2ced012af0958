# @package _global_
head:
  _target_: crowdnet.model.heads.MaximumEntropy
  max_count: null # null: a fifth over the largest training count

loss:
  _target_: crowdnet.model.losses.LabelDistributionLoss
  shape: gaussian # or triangular
  width: 1.5
