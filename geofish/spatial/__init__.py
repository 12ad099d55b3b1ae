"""Weights and the compiled mean that applies them."""
