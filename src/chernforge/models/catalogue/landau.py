"""The catalogue's Landau level."""

from chernforge.models.landau import LandauLevel, landau_level


def landau(level: int = 0) -> LandauLevel:
    """A Landau level on the torus, with C = -1, and with Coulomb forces or Haldane's pseudopotentials."""
    return landau_level(level=level)
