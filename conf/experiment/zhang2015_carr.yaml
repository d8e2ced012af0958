# @package _global_
# CA-RR on the features of zhang2015.
defaults:
  - override /backbone: grey
  - override /encoder: handcrafted
  - override /head: regression
  - override /solver: cumulative

short_side: 240
