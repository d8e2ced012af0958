# @package _global_
head:
  _target_: crowdnet.model.heads.LabelDistribution
  gated: null # null: wherever cells of a fixed size add up to the count

loss:
  _target_: crowdnet.model.losses.LabelDistributionLoss
  shape: gaussian # or triangular
  width: 1.5
