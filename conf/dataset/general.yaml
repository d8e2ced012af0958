# The ready model's mix. crowdnet/ready/README.md says where each folder comes from.
_target_: crowdnet.datasets.general.read
root: ${oc.env:CROWDNET_DATA,data}
supervision: null # the richest labels present; or points, counts
mall_url: https://personal.ie.cuhk.edu.hk/~ccloy/files/datasets/mall_dataset.zip
ucsd_url: http://www.svcl.ucsd.edu/projects/peoplecnt/db
mined_by: null # a model.onnx; the pictures of nobody that fool it are drawn more often
scene_frames: 50 # of each validation scene
judged_on: null # the names of some of those scenes; null is all
scratch: null # the run fills it in
# `people` and `nobody` are the shares of all crops that come from a set's pictures with people and
# without. `zoom` enlarges its crops, and `every` thins a video's frames. `classes` are its people.
sets:
  coco: {people: 0.38, nobody: 0.13, zoom: 0.9}
  voc: {pictures: voc/images/*, classes: [person], people: 0.012, nobody: 0.02, zoom: 0.9}
  doors_and_owls: {pictures: doors_and_owls/images/*, classes: [0], people: 0.003, nobody: 0.05, zoom: 0.9}
  streets: {part: B, people: 0.19, zoom: 1.35}
  far_streets: {part: B, people: 0.05, zoom: 0.9}
  crowds: {part: A, people: 0.05, zoom: 1.8}
  hard_hats: {pictures: hard_hats/*/images/*, classes: [0, 1], heads: true, people: 0.06, zoom: 0.8}
  clinic: {pictures: clinic/*/images/*, classes: [0, 1], people: 0.02, zoom: 1.0}
  overhead: {pictures: overhead/images/*, classes: [0], people: 0.02, zoom: 1.1}
  lobbies: {pictures: lobbies/*/images/*, classes: [0], every: 5, people: 0.012, zoom: 0.8}
  meeting: {pictures: meeting/images/*, classes: [0], people: 0.003, zoom: 0.9}
