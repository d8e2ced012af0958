_target_: crowdnet.datasets.caltech.read
root: ${oc.env:CROWDNET_DATA,data}/caltech
supervision: null # the richest labels present; or points, counts
# Sheng et al.: the first 2,000 frames with six or more people, of every third frame.
every: 3
min_people: 6
frames: 2000
train_frames: 800
