"""Parameter clouds and grids."""
