# No words: one linear layer on every cell.
_target_: crowdnet.model.encoders.CellSum
