_target_: crowdnet.model.segmentation.SegFormer
weights: null # a folder with the published weights; null fetches them from their hub
frozen: false
