"""What users draw on a camera's view: zones and regions."""
