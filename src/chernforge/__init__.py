"""Find, verify and design topological bands and fractional Chern insulators."""

from importlib import import_module
from typing import Any

from chernforge.kernel_cache import ensure_kernel_cache

ensure_kernel_cache()

# Names resolve on first use, so that the command line starts without NumPy.
_HOMES = {
    "InputError": "errors",
    "Lattice": "lattice.lattice",
    "Cluster": "lattice.cluster",
    "model": "formats.open",
    "tight_binding": "models.builder",
    "continuum": "models.continuum",
    "generate": "models.generate",
    "tie": "models.ties",
    "write_model": "formats.model_file",
    "clusters": "lattice.chooser",
    "quantum_geometry": "bands.geometry",
    "form_factors": "bands.form_factors",
    "Diagonalization": "label.diagonalization",
    "topology": "label.topology",
    "z2": "label.topology",
    "project": "bands.projection",
    "diagonalize": "label.diagonalization",
    "design_model": "design.search",
    "energy_gradient": "design.gradients",
    "gap_gradient": "design.gradients",
    "sample": "sampling.plan",
    "run": "study.run",
    "load": "store.load",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'chernforge' has no attribute {name!r}")
    return getattr(import_module(f"chernforge.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
