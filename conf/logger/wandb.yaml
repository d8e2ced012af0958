_target_: crowdnet.training.wandb_logger.PrivateWandbLogger
save_dir: null # the run's folder
mode: offline # or online
project: crowdnet
entity: null
upload_frames: false # also log pictures of the worst frames
