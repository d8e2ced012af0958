# @package _global_
# Mall, trained twice as long as by default, on more varied crops.
defaults:
  - override /dataset: mall

short_side: 768
augment:
  zoom: [0.6, 1.6]
  aspect: 0.15
  colour: 0.45
steps: 4000
solver:
  weight_decay: 0.1
