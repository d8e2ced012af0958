# @package _global_
# Sheng et al.'s baseline: local binary patterns and ridge regression.
defaults:
  - override /backbone: grey
  - override /encoder: lbp
  - override /head: regression
  - override /solver: ridge

short_side: 240
