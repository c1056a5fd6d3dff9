"""Wannier90's output as a tight-binding model."""
