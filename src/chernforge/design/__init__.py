"""Objectives and the optimiser."""
