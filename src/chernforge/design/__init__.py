"""Inverse design: objectives with exact gradients, and the search for a model that has a wanted phase."""
