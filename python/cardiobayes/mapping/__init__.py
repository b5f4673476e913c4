"""Measured maps."""
