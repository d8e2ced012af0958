# @package _global_
# The ready model's last stage: only the head learns, from squares that are nearly whole frames.
defaults:
  - ready
  - _self_

steps: 400
int8: always # on new scenes it moves counts by over 1%, but adds no error
backbone:
  frozen: true
augment:
  zoom: [0.85, 1.35]
  mosaic: 0.0
  turn: 0.0
dataset:
  scene_frames: 100
solver:
  freeze: [encoder, head.locator]
  rate: 2.0e-3
  phantom_weight: 1.0
  count_weight: 0.1
  crops: 12
  crop_size: 544
  rounds: 1
  cache_megabytes: 1000
