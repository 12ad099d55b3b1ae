"""Timings, beside the peers where there are any. All inputs are simulated."""
