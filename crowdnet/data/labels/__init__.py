"""Readers for the files that people and labelling tools write."""
