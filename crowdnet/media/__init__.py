"""Frames and the files that hold them. Training and inference share this code."""
