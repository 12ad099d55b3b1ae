"""Recipes, their runner and the demo."""
