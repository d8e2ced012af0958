# @package _global_
dataset:
  _target_: crowdnet.datasets.shanghaitech.read
  root: ${oc.env:CROWDNET_DATA,data}/shanghaitech
  supervision: null # the richest labels present; or points, counts
  part: B

start: pretrained # the ready model has trained on these frames
short_side: 768
