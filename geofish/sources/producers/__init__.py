"""Producers' habits that a file's own attributes do not describe, one module for each family."""
