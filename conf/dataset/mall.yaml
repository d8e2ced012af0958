_target_: crowdnet.datasets.mall.read
root: ${oc.env:CROWDNET_DATA,data}/mall
supervision: null # the richest labels present; or points, counts
url: https://personal.ie.cuhk.edu.hk/~ccloy/files/datasets/mall_dataset.zip
