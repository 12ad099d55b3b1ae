"""Text tables as people save them: their cells, numbers and dates."""
