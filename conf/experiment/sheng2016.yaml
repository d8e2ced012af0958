# @package _global_
# Sheng et al. (2016): a frozen segmentation network, normalised W-VLAD and ridge regression.
defaults:
  - override /backbone: segformer
  - override /head: regression
  - override /solver: ridge

backbone:
  frozen: true
codebook: # not under encoder, so that its baselines can be named in its place
  words: 100
  kappa: 10

grid: 20
