# @package _global_
# A stage of the ready model's training. crowdnet/ready/README.md is its card, and has the stages.
defaults:
  - override /dataset: general
  - override /augment: wide

start: pretrained
keep_better_start: false # one mean over all scenes would judge by the crowds alone
short_side: 544
area: 522240 # that of a 16:9 frame
int8: false
steps: 20000
solver:
  rate: 2.0e-4
  later_rate: 1.0 # faster, the head's bias swings from step to step
  weight_decay: 0.05
  count_weight: 0.05
  match_mean: false # the densest pictures would decide it
  crops: 12
  early_crops: 14
  early_crop_size: 256
  rounds: 4
  cache_megabytes: 10000
