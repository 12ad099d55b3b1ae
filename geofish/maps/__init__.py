"""A model applied cell by cell."""
