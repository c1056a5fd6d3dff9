"""Closed forms for two bands, H = d0 + d.sigma, which need no eigenvectors."""
