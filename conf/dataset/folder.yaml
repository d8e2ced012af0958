_target_: crowdnet.labels.folder.read
root: null # a folder of images or videos, or one video
scratch: null # the run fills it in
supervision: null # the richest labels present; or points, counts
labels: null # a label file or a folder of them; null looks beside the frames
region: null # a zone file; null looks for region.yaml or region.json beside the frames
classes: null # the classes that are people; null takes person, head and the like
