"""Argument parsing and progress bars."""
