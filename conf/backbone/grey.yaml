# No network: the frame's own grey levels, for the hand-crafted encoders.
_target_: crowdnet.model.handcrafted.Grey
weights: null
frozen: true
