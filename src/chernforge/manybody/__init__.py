"""Exact diagonalization of a projected band, and the rules that name its phase."""
