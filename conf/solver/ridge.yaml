# The head alone, in closed form.
_target_: crowdnet.solvers.ridge.Ridge
folds: 5
