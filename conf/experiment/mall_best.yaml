# @package _global_
# Mall enlarged by 1.6: less error, at under half the speed.
defaults:
  - override /dataset: mall

short_side: 768
