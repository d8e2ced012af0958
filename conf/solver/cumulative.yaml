# CA-RR: ridge regression through cumulative attributes.
_target_: crowdnet.solvers.ridge.CumulativeRidge
folds: 5
