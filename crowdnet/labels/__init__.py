"""Labelled frames, and the readers of label files."""
