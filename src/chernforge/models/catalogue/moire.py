"""The catalogue's continuum models of semiconductors and of a quadratic band crossing."""

from dataclasses import replace

from chernforge.models.continuum import Continuum, continuum

KINETIC_MEV_NM2 = 38.09982110968584
"""hbar^2 / 2 m_e"""
STAR = [(1, 0), (0, 1), (-1, -1)]
"""Three reciprocal vectors at 120 degrees, if the first two are."""
TWISTED_LATTICE = [["period * sqrt(3)/2", "period / 2"], [0, "period"]]
LAYER_CENTRES = {"bottom": [2 / 3, 1 / 3], "top": [1 / 3, 2 / 3]}
GATED_COULOMB = {"kind": "coulomb", "epsilon": "epsilon", "gate": "gate"}


def qbcp() -> Continuum:
    """A quadratic band crossing under periodic strain; flat with C = -1 at alpha = 0.78943, 2.13249, 3.51755.

    Wan, Sarkar, Lin and Sun, Phys. Rev. Lett. 130, 216401.
    """
    strain = [
        ("down", "up", (sign * g[0], sign * g[1]), f"-alpha^2 / 4 * exp(2i * pi * {n} / 3)")
        for n, g in enumerate(STAR)
        for sign in (1, -1)
    ]
    return continuum(
        name="qbcp",
        usual_band=-1,
        lattice=[["-1/2", "sqrt(3)/2"], [-1, 0]],
        components={"up": [0, 0], "down": [0, 0]},
        parameters={"alpha": 2.1325, "c0": 0.0, "mass": 0.1},
        definitions={"G": "4 * pi / sqrt(3)"},
        terms=[
            ("up", "up", (0, 0), "c0 / G^2 * (kx * kx + ky * ky) + mass"),
            ("down", "down", (0, 0), "c0 / G^2 * (kx * kx + ky * ky) - mass"),
            ("down", "up", (0, 0), "(kx * kx - ky * ky - 2i * kx * ky) / G^2"),
            *strain,
        ],
        interaction={"kind": "formula", "value": "tanh(q / G) / (q / G)"},
    )


def tmote2() -> Continuum:
    """Holes in one valley of twisted bilayer MoTe2, as fitted by Wang et al.; the top band has C = -1.

    Phys. Rev. Lett. 132, 036501.
    """
    terms = [("bottom", "top", g, "w") for g in [(0, 0), (1, 0), (0, -1)]]
    for layer, sign in (("bottom", "+"), ("top", "-")):
        terms.append((layer, layer, (0, 0), f"-kinetic * (kx * kx + ky * ky) {sign} displacement / 2"))
        terms += [(layer, layer, g, f"v * exp({sign}1i * psi * pi / 180)") for g in STAR]
    return continuum(
        name="tmote2",
        carriers="holes",
        lattice=TWISTED_LATTICE,
        components=LAYER_CENTRES,
        parameters={"theta": 3.89, "v": 20.8, "psi": 107.7, "w": -23.8, "mass": 0.6, "a": 0.352}
        | {"displacement": 0.0, "epsilon": 15.0, "gate": 30.0},
        definitions={"period": "a / (2 * sin(theta * pi / 360))", "kinetic": f"{KINETIC_MEV_NM2} / mass"},
        units={"energy": "meV", "length": "nm", "theta": "degrees", "psi": "degrees", "mass": "m_e"}
        | dict.fromkeys(("v", "w", "displacement"), "meV")
        | dict.fromkeys(("a", "gate"), "nm"),
        terms=terms,
        interaction=GATED_COULOMB,
    )


def tmote2_wu() -> Continuum:
    """Twisted bilayer MoTe2 as fitted by Wu et al. (2019); the top band has C = +1 at 2 degrees."""
    return replace(tmote2().set(theta=2.0, v=8.0, psi=-89.6, w=-8.5, mass=0.62), name="tmote2_wu")


def tmote2_reddy() -> Continuum:
    """Twisted bilayer MoTe2 as fitted by Reddy et al. (2023); the top band has C = +1 at 2 degrees."""
    return replace(tmote2().set(theta=2.0, v=11.2, psi=-91.0, w=13.3, mass=0.62), name="tmote2_reddy")
