"""Polynomial surrogates and samplers. Nothing here knows of hearts."""
