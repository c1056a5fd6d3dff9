"""The catalogue's graphene moire models, each for one spin and valley."""

from typing import Any

from chernforge.errors import InputError
from chernforge.models.catalogue.moire import GATED_COULOMB, LAYER_CENTRES, STAR, TWISTED_LATTICE
from chernforge.models.continuum import Continuum, continuum

MOST_LAYERS = 12


def tbg() -> Continuum:
    """Twisted bilayer graphene on aligned hBN, which gives the bottom layer a mass; w0 = 0 is chiral.

    The Bistritzer-MacDonald model. Band 0 is the flat conduction band, and band -1 the flat valence band.
    """
    return continuum(
        name="tbg",
        parameters={"theta": 1.15, "w0": 77.0, "w1": 110.0, "velocity": 581.6, "a": 0.246}
        | {"mass_bottom": 17.0, "mass_top": 0.0, "epsilon": 10.0, "gate": 20.0},
        definitions={
            "period": "a / (2 * sin(theta * pi / 360))",
            "velocity_bottom": "velocity * exp(1i * theta * pi / 360)",
            "velocity_top": "conj(velocity_bottom)",
        },
        units={"energy": "meV", "length": "nm", "theta": "degrees", "velocity": "meV nm"}
        | dict.fromkeys(("w0", "w1", "mass_bottom", "mass_top"), "meV")
        | dict.fromkeys(("a", "gate"), "nm"),
        interaction=GATED_COULOMB,
        **_twisted_bilayer(),
    )


def tbg_chiral() -> Continuum:
    """Chiral twisted bilayer graphene; exactly flat at alpha = 0.585664, 2.221182 and 3.751406.

    Energies are in units of hbar v k_theta, and alpha = w1 / (hbar v k_theta). `mass` acts on both layers.
    """
    return continuum(
        name="tbg_chiral",
        parameters={"alpha": 0.585664, "mass": 0.1},
        definitions={"period": 1, "w0": 0, "w1": "alpha", "G": "4 * pi / sqrt(3)"}
        | dict.fromkeys(("velocity_bottom", "velocity_top"), "3 / (4 * pi)")
        | dict.fromkeys(("mass_bottom", "mass_top"), "mass"),
        interaction={"kind": "formula", "value": "tanh(q / G) / (q / G)"},
        **_twisted_bilayer(),
    )


def rhombohedral(layers: int = 5) -> Continuum:
    """Rhombohedral multilayer graphene on hBN; its conduction band is isolated only by Hartree-Fock.

    Layer 1 lies on the hBN. `displacement` is the energy step between layers, and where it is positive the
    conduction electrons keep away from the hBN. The Dirac point is at k = 0.
    """
    if not 1 <= layers <= MOST_LAYERS:
        raise InputError(f"layers must be between 1 and {MOST_LAYERS}, got {layers}")
    return continuum(
        name="rhombohedral",
        lattice=[["real(a1)", "imag(a1)"], ["real(a2)", "imag(a2)"]],
        components={f"{site}{layer}": [0, 0] for layer in range(1, layers + 1) for site in "AB"},
        parameters={"theta": 0.77, "displacement": 36.0, "v0": 28.9, "v1": 21.0, "psi": 16.55}
        | {"gamma0": 2600.0, "gamma1": 356.1, "gamma2": -15.0, "gamma3": -293.0, "gamma4": -144.0}
        | {"a": 0.246, "mismatch": 0.01673, "epsilon": 6.0, "gate": 25.0},
        definitions={
            # Plane vectors as complex numbers: `shift` joins the K points of hBN and graphene.
            "shift": "4 * pi / (3 * a) * (1 - exp(-1i * theta * pi / 180) / (1 + mismatch))",
            "a1": "4 * pi / (3 * conj(shift)) * exp(2i * pi / 3)",
            "a2": "-4 * pi / (3 * conj(shift))",
            "reach": "sqrt(3) / 2 * a",
            "moire": "v1 * exp(1i * psi * pi / 180)",
        },
        units={"energy": "meV", "length": "nm", "theta": "degrees", "psi": "degrees", "a": "nm", "gate": "nm"}
        | dict.fromkeys(("displacement", "v0", "v1", *(f"gamma{n}" for n in range(5))), "meV"),
        terms=_stack(layers) + _substrate(),
        interaction=GATED_COULOMB,
    )


def _twisted_bilayer() -> dict[str, Any]:
    terms: list[tuple[str, str, tuple[int, int], str]] = []
    for layer in LAYER_CENTRES:
        a, b = f"{layer}_A", f"{layer}_B"
        terms += [(a, a, (0, 0), f"mass_{layer}"), (b, b, (0, 0), f"-mass_{layer}")]
        terms.append((a, b, (0, 0), f"velocity_{layer} * (kx - 1i * ky)"))
    for n, g in enumerate([(0, -1), (1, 0), (0, 0)]):
        terms += [("bottom_A", "top_A", g, "w0"), ("bottom_B", "top_B", g, "w0")]
        terms.append(("bottom_A", "top_B", g, f"w1 * exp(-2i * pi * {n} / 3)"))
        terms.append(("bottom_B", "top_A", g, f"w1 * exp(2i * pi * {n} / 3)"))
    components = {f"{layer}_{site}": centre for layer, centre in LAYER_CENTRES.items() for site in "AB"}
    return {"lattice": TWISTED_LATTICE, "components": components, "terms": terms}


def _stack(layers: int) -> list[tuple[str, str, tuple[int, int], str]]:
    """The Slonczewski-Weiss-McClure couplings, and each layer's potential."""
    couplings = [
        ("A", "B", 0, "gamma0 * reach * (kx - 1i * ky)"),
        ("B", "A", 1, "gamma1"),
        ("A", "B", 1, "gamma3 * reach * (kx + 1i * ky)"),
        ("A", "A", 1, "gamma4 * reach * (kx - 1i * ky)"),
        ("B", "B", 1, "gamma4 * reach * (kx - 1i * ky)"),
        ("A", "B", 2, "gamma2 / 2"),
    ]
    terms = []
    for layer in range(1, layers + 1):
        potential = f"{layer - (layers + 1) / 2} * displacement{' + v0' if layer == 1 else ''}"
        terms += [(f"{site}{layer}", f"{site}{layer}", (0, 0), potential) for site in "AB"]
        terms += [
            (f"{start}{layer}", f"{end}{layer + step}", (0, 0), value)
            for start, end, step, value in couplings
            if layer + step <= layers
        ]
    return terms


def _substrate() -> list[tuple[str, str, tuple[int, int], str]]:
    """Hopping into the hBN and back: v1 exp(i psi) [[1, w^-n], [w^(n+1), w]] at g_n, w = exp(2 pi i / 3)."""
    return [
        (i, j, g, f"moire * exp(2i * pi * {power} / 3)")
        for n, g in enumerate(STAR, start=1)
        for i, j, power in [("A1", "A1", 0), ("A1", "B1", -n), ("B1", "A1", n + 1), ("B1", "B1", 1)]
    ]
