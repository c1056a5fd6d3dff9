"""The plots of a study's report, each a function of a Matplotlib axis."""

from chernforge.report.evidence_plots import (
    plot_finite_size,
    plot_occupation,
    plot_pair_correlation,
    plot_quasiholes,
    plot_spectral_flow,
    plot_structure_factor,
)
from chernforge.report.sections.bands import plot_bands, plot_curvature, plot_metric
from chernforge.report.sections.diagram import plot_gaps, plot_phase_diagram, plot_profile
from chernforge.report.sections.shares import plot_shares
from chernforge.report.sections.spectra import plot_entanglement, plot_spectrum

__all__ = [
    "plot_bands",
    "plot_curvature",
    "plot_entanglement",
    "plot_finite_size",
    "plot_gaps",
    "plot_metric",
    "plot_occupation",
    "plot_pair_correlation",
    "plot_phase_diagram",
    "plot_profile",
    "plot_quasiholes",
    "plot_shares",
    "plot_spectral_flow",
    "plot_spectrum",
    "plot_structure_factor",
]
