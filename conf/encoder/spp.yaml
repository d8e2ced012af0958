# SPPF
_target_: crowdnet.model.encoders.SpatialPyramid
levels: [1, 2, 4]
