"""Invariants, quantum geometry and form factors."""
