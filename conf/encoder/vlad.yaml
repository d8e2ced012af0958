# LFV: each descriptor goes to its nearest word alone.
defaults:
  - wvlad
  - _self_

kappa: 1
