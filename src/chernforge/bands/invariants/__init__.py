"""Invariants and gaps of tight-binding bands, for many samples at once."""
