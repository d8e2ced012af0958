_target_: crowdnet.training.tracking.WandbTracker
mode: offline # or online
project: crowdnet
entity: null
upload_frames: false # also log pictures of the worst frames
