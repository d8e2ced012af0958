_target_: crowdnet.datasets.ucsd.read
root: ${oc.env:CROWDNET_DATA,data}/ucsd
supervision: null # the richest labels present; or points, counts
url: http://www.svcl.ucsd.edu/projects/peoplecnt/db
train_clips: [3, 4, 5, 6]
test_clips: [0, 1, 2, 7, 8, 9]
