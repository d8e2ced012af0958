"""Public data sets, the demo scene and the ready model's mix."""
