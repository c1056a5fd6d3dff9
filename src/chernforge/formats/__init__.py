"""Model files, Wannier90 and other packages' models."""
