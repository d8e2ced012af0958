"""Counting with an exported model. Imports neither torch nor Lightning."""
