# End to end, with Muon for the dense convolutions and AdamW for the rest.
_target_: crowdnet.solvers.gradient.GradientDescent
steps: ${steps} # null: steps_per_root_frame times the root of the number of frames
rate: null # the ImageNet encoder's; null takes it from below
later_rate: 3.0 # of the layers after that encoder, as a multiple of it
points:
  steps_per_root_frame: 170
  min_steps: 1100
  max_steps: 5500
  rate: 4.0e-4 # for new weights
  tuning_rate: 2.0e-4 # for weights that have learned people before
  tuning_length: 0.45 # their share of those steps; for longer, they count later footage low
  partial_min_steps: 360 # in place of min_steps, in partial tuning
counts: # for frames of half a megapixel; larger ones get fewer steps
  steps_per_root_frame: 40
  min_steps: 100
  max_steps: 2000
  rate: 3.0e-4
  tuning_rate: 8.0e-5
  tuning_length: 0.7
# In tuning from fewer frames with points than this, the backbone's first and last stages stay as
# they are, and its middle one learns at the later layers' rate.
partial_below: 200
merge_repeats: true # in tuning, consecutive frames with one count are one frame for the length
crops: 3 # a step, from frames with points, over all devices together
crop_size: 384 # large, to hold a cell's receptive field
frames: 2 # a step, from frames with only a count
weight_decay: 0.02
count_weight: 0.2 # of the count's loss, beside that of the points
anchor_weight: 0.3 # from counts alone: the penalty on new people where nothing moves
start_share: 0.4 # from counts alone: how far the trained weights are moved back to their start
anchor_frames: 65 # with n times as many different counts, those two are divided by n
phantom_weight: 0.0 # what the gate is charged extra for someone who is not there
freeze: [] # parts of the network that do not learn, such as encoder or backbone.stages.0
match_mean: true # scale the count so that whole training frames add up to their labels
# A few crops' statistics differ from a frame's, which biases the count. So batch norm is fixed
# after this share of the steps, and from the first step in weights that have learned people.
fix_norm_after: 0.7
early_crops: 8 # until then batch norm needs many samples a step, so they are smaller
early_crop_size: 224
rounds: 6 # validations and checkpoints
# With fewer frames than this, all of them train the model, and shorter trial fits calibrate it.
cross_fit_below: 200
folds: 2
fold_length: 0.4
cache_megabytes: 1000 # of decoded frames, a rank; off Linux, a loader process
workers: 0 # loader processes; a GPU needs several
