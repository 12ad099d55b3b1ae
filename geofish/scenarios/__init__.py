"""A cube as it would be in a changed ocean."""
