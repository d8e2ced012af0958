# Needs backbone=grey.
_target_: crowdnet.classic.features.LocalBinaryPatterns
grid: 4 # histograms a side
