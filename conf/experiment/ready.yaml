# @package _global_
# The ready model. crowdnet/ready/README.md is its card.
defaults:
  - override /dataset: general
  - override /augment: wide

start: pretrained
short_side: 768
solver:
  steps: 48000
  rate: 5.0e-4
  rounds: 24
  cache_megabytes: 2000
