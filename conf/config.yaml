defaults:
  - _self_
  - backbone: mobilenet
  - encoder: wvlad
  - head: ldl
  - solver: gradient
  - augment: camera
  - trainer: default
  - logger: wandb
  - callbacks: null
  - dataset: demo # after the others, since a data set may adjust them
  - experiment: null
  - override hydra/job_logging: none

run_dir: null # a new folder under runs/
resume: null # an unfinished run's folder
seed: 0
allow: [] # classes of your own, as module.Class, that a resumed run or a start may name
callbacks: {} # of Lightning's Trainer, each with a `_target_`; conf/callbacks/ has an example

# The first weights: ready, pretrained (the backbone's published ones), random, or a model.ckpt.
# With a backbone other than the ready model's, ready means pretrained. A model.ckpt brings
# its own network's size.
start: ready
keep_codebook: true # false takes only their backbone, and starts the encoder and the head anew
keep_better_start: true # keep those weights if they beat the trained ones on held-out frames
distil_steps: 2000 # in which backbone=slim learns the maps of the backbone that it is pruned from
int8: true # export in int8, if that moves the counts of held-out frames by under 1%; or always

short_side: null # the working size in pixels; null chooses it from the data
area: 0 # a frame with fewer pixels than this at that size is enlarged until it has them
steps: null # of gradient descent; null chooses them from the data
grid: null # cells a side, for the encoders with words; null gives cells of 16 pixels

validation: # the last of the training frames, since a model is used on later footage
  share: 0.15
  most: 400
  gap: 0.3 # the frames left unused before them, as a share of their number
  runs: 1 # more hold out the end of each of as many stretches

subset: # train on fewer labels
  frames: null # this many, evenly spaced
  above: null # of the frames with more people than this,
  keep: 0.0 # keep only this share

hydra:
  run:
    dir: .
  sweep:
    dir: runs/sweeps/${now:%Y-%m-%d_%H-%M-%S}
    subdir: .
  job_logging:
    root:
      level: WARNING
  output_subdir: null
  job:
    chdir: false
  help:
    app_name: crowdnet train
