# The default backbone, pruned to half of its time. It starts from the ready model, by distillation.
_target_: crowdnet.model.slim.SlimMobileNet
attributes: 16
width: 64 # the decoder's channels
weights: null # a folder with the published weights; null fetches them from their hub
frozen: false
