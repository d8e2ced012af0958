# End to end, with Muon for the dense convolutions and AdamW for the rest.
_target_: crowdnet.training.gradient.GradientDescent
steps: ${steps} # null: steps_per_root_frame times the root of the number of frames
rate: null # the encoder's; the layers after it learn at three times this
points:
  steps_per_root_frame: 300
  min_steps: 1700
  max_steps: 9000
  rate: 4.0e-4 # for new weights
  tuning_rate: 2.0e-4 # for weights that have learned people before
counts: # for frames of half a megapixel; larger ones get fewer steps
  steps_per_root_frame: 80
  min_steps: 100
  max_steps: 3000
  rate: 3.0e-4
  tuning_rate: 8.0e-5
crops: 3 # a step, from frames with points, over all devices together
crop_size: 384 # large, since the network sees far round each cell
frames: 2 # a step, from frames with only a count
weight_decay: 0.02
# A few crops' statistics differ from a frame's, which biases the count. So batch norm is fixed
# after this share of the steps, and from the first step in weights that have learned people.
fix_norm_after: 0.7
early_crops: 8 # until then it needs many samples a step, so they are smaller
early_crop_size: 224
rounds: 6 # validations and checkpoints
# With fewer frames than this, all of them train the model, and shorter trial fits calibrate it.
cross_fit_below: 200
folds: 2
fold_length: 0.4
cache_megabytes: 1000 # of decoded frames, a process
workers: 0 # loader processes; a GPU needs several
