# The head alone, in closed form.
_target_: crowdnet.classic.ridge.Ridge
folds: 5
