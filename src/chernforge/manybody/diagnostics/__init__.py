"""What is measured on a ground manifold beyond its energies."""
