"""The report's interactive map: its layers, reduced and packed, and the script that shows them."""
