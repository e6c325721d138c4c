"""Contrast kinetics: curves in, parameters out."""
