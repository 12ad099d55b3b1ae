"""The catch tables that fisheries bodies publish, each known by its header."""
