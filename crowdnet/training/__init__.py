"""The LightningModule, its data and optimiser, first weights and calibration."""
