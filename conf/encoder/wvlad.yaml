_target_: crowdnet.model.encoders.WeightedVLAD
words: ${oc.select:codebook.words,32} # K
# The nearest words that share a cell; null is all of them, which needs no sorting.
kappa: ${oc.select:codebook.kappa,null}
normalise: null # null: only where the head or the solver needs a whole-frame vector
subcells: 2 # a side
grid: ${grid}
root: true # normalise descriptors by the square root; false uses their L2 norm
components: null # kept by PCA; null keeps all
