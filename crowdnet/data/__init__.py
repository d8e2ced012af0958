"""Labelled frames: data sets, label files and training samples."""
