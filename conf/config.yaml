defaults:
  - _self_
  - backbone: mobilenet
  - encoder: wvlad
  - head: ldl
  - solver: gradient
  - augment: camera
  - trainer: default
  - logger: wandb
  - dataset: demo # after the others, since a data set may adjust them
  - experiment: null
  - override hydra/job_logging: none

run_dir: null # a new folder under runs/
resume: null # an unfinished run's folder
seed: 0

# The first weights: ready, pretrained (the backbone's published ones), random, or a model.ckpt.
# With a backbone other than the ready model's, ready means pretrained.
start: ready
keep_better_start: true # keep those weights if they beat the trained ones on held-out frames
int8: true # export in int8, if that moves the counts of held-out frames by under 1%

short_side: null # the working size in pixels; null chooses it from the data
steps: null # of gradient descent; null chooses them from the data
grid: null # cells a side, for the encoders with words; null gives cells of 16 pixels

validation: # whole runs of training frames
  share: 0.15
  runs: 4
  most: 400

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
