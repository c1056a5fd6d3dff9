"""The plots of a study's report, each a function of a Matplotlib axis."""

from chernforge.report.sections.bands import plot_bands, plot_curvature, plot_metric
from chernforge.report.sections.diagram import plot_gaps, plot_phase_diagram, plot_profile
from chernforge.report.sections.shares import plot_shares
from chernforge.report.sections.spectra import plot_entanglement, plot_spectrum

__all__ = [
    "plot_bands",
    "plot_curvature",
    "plot_entanglement",
    "plot_gaps",
    "plot_metric",
    "plot_phase_diagram",
    "plot_profile",
    "plot_shares",
    "plot_spectrum",
]
