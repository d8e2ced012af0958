_target_: crowdnet.model.backbones.Timm
name: efficientnet_lite0.ra_in1k # any of timm's encoders that has `features_only`
attributes: 16
width: 64 # the decoder's channels
weights: null # a folder with the published weights; null fetches them from their hub
frozen: false
