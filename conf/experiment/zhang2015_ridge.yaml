# @package _global_
# Ridge regression on the features of zhang2015.
defaults:
  - override /backbone: grey
  - override /encoder: handcrafted
  - override /head: regression
  - override /solver: ridge

short_side: 240
