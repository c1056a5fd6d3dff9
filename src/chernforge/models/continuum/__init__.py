"""Continuum models: Hamiltonians in a basis of plane waves."""

from chernforge.models.continuum.builder import continuum
from chernforge.models.continuum.model import Continuum

__all__ = ["Continuum", "continuum"]
