_target_: crowdnet.data.general.read
root: ${oc.env:CROWDNET_DATA,data}
supervision: null # the richest labels present; or points, counts
mall_url: https://personal.ie.cuhk.edu.hk/~ccloy/files/datasets/mall_dataset.zip
ucsd_url: http://www.svcl.ucsd.edu/projects/peoplecnt/db
street_repeats: 8 # how much more often a frame of part B is drawn than one of part A
# Model-labelled: every 25th frame of the room shows one person, but for these.
room_step: 25
room_empty: [0, 25, 50, 200, 225, 450, 475, 500, 700, 725, 875, 900, 1200, 1225, 1375]
