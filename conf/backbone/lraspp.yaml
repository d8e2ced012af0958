_target_: crowdnet.model.segmentation.LRASPP
weights: null # a folder with the published weights; null fetches them from their hub
frozen: false
