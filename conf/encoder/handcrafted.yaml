# Segment, edge and texture features. Needs backbone=grey.
_target_: crowdnet.model.handcrafted.Handcrafted
foreground: 0.08 # the difference from the background, of 1, that counts as a person
edge: 0.04 # the least gradient of an edge, a pixel
# Two [row, height] pairs, as shares of the frame's height: how tall a person is at two places.
# null takes the data set's perspective map.
heights: null
