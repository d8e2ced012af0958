# IIS-LDL, for head=maxent.
_target_: crowdnet.solvers.iis.IterativeScaling
folds: 3
iterations: 1000
penalty: 1.0 # on the squared weights, against the KL divergence summed over frames
