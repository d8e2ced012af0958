# @package _global_
# Zhang, Wang and Geng (2015): hand-crafted features and label distributions, fitted by IIS-LDL.
defaults:
  - override /backbone: grey
  - override /encoder: handcrafted
  - override /head: maxent
  - override /solver: iis

short_side: 240
