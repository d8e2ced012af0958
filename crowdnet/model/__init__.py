"""The network in plain torch, its losses and its checkpoints."""
