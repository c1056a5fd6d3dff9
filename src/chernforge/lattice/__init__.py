"""Lattices, and finite clusters with their momenta."""
