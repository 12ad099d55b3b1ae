"""Catch tables as tidy records, and their matching to a cube."""
