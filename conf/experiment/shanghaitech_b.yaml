# @package _global_
# ShanghaiTech B, with the slim backbone, from the ready model.
defaults:
  - override /dataset: shanghaitech_b
  - override /backbone: slim

start: ready
keep_better_start: false
int8: always
head:
  gated: false # the gate leaves a crowd's sum alone
augment: # its frames are all sharp, and all by day
  zoom: [0.65, 1.6]
  colour: 0.3
  grey: 0.03
  banding: 0.0
  degrade: 0.15
  coarsest: 1.5
  empty: 0.0
validation: # the images that the ready model has not trained on
  share: 0.1
  gap: 0
steps: 36000
solver:
  rate: 3.5e-4
  later_rate: 1.0
  weight_decay: 0.05
  count_weight: 0.1
  crops: 3
  crop_size: 448
  rounds: 10
  cache_megabytes: 1200
