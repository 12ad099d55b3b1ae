"""Depth and time steps of a field, and the zarr store."""
