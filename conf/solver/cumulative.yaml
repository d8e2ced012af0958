# CA-RR: ridge regression through cumulative attributes.
_target_: crowdnet.classic.ridge.CumulativeRidge
folds: 5
