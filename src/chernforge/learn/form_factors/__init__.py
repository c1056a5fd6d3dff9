"""Learning from form factors, after Wu et al., arXiv:2510.03018."""
