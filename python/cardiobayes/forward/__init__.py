"""Simulators of activation."""
