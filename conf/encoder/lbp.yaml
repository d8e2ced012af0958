# Needs backbone=grey.
_target_: crowdnet.model.handcrafted.LocalBinaryPatterns
grid: 4 # histograms a side
