"""Zones: reading them, building them along coasts, and the values within them."""
