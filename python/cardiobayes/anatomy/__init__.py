"""Meshes, grids, surfaces, fibres, projection, registration and idealised hearts."""
