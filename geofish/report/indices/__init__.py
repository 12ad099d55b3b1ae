"""The report of an index of abundance."""
