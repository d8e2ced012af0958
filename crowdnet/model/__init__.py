"""The network and its stages, in plain torch."""
