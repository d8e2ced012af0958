# HF: the map's global mean.
_target_: crowdnet.model.encoders.SpatialPyramid
levels: [1]
