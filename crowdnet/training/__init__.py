"""From a config to a trained, calibrated and exported model."""
