# @package _global_
head:
  _target_: crowdnet.model.heads.LabelDistribution

loss:
  _target_: crowdnet.training.losses.LabelDistributionLoss
  shape: gaussian # or triangular
  width: 1.5
