# @package _global_
# The ready model. crowdnet/ready/README.md is its card.
defaults:
  - override /dataset: general
  - override /augment: wide

start: pretrained
short_side: 768
solver:
  steps: 36000
  rate: 3.0e-4
  weight_decay: 0.05
  early_crops: 10
  rounds: 12
  cache_megabytes: 2000
