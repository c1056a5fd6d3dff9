"""Families of Bloch Hamiltonians, and the catalogue."""
