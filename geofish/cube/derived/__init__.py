"""Variables computed from others. Each function is lazy if its input is."""
