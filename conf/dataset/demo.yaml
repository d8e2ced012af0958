# @package _global_
dataset:
  _target_: crowdnet.datasets.demo.read
  root: "" # the frames are drawn into the run's folder
  supervision: null # the richest labels present; or points, counts
  train_frames: 240
  test_frames: 80

short_side: 320
steps: 600
