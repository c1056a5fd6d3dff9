"""Exact diagonalization against the CSR baseline, DiagHam and QuSpin."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from baseline_ed import baseline_levels
from harness import Peers, Row, timed

import chernforge
from chernforge.label.manybody import ManyBodySettings, label_manybody
from chernforge.manybody import workspace
from chernforge.resources import available_cores

BASELINE = "Numba CSR and `eigsh`"
CHECKERBOARD = chernforge.model("checkerboard")
LABELS = 32
SWEEPS = {
    "qbcp": {"alpha": np.linspace(0.35, 3.55, LABELS)},
    "checkerboard": {"t2": np.linspace(0.15, 0.45, LABELS)},
}


def one_sector(cluster: str, particles: int, levels: int) -> chernforge.Diagonalization:
    """From the model to the energies, with the index tables built anew."""
    workspace.shared_tables.cache_clear()
    return chernforge.diagonalize(
        CHECKERBOARD, cluster, particles, flat=True, levels=levels, sectors=["0,0"], threads=1
    )


def label_seconds(name: str, threads: int) -> float:
    model = chernforge.model(name)
    for cluster, particles in (("3x6", 6), ("4x6", 8)):  # The first loads the kernels.
        settings = ManyBodySettings.parse({"cluster": cluster, "particles": particles, "flat": True})
        start = time.perf_counter()
        label_manybody(model, SWEEPS[name], settings, threads)
    return (time.perf_counter() - start) / LABELS


def diagham(binary: Path, options: str) -> tuple[float, np.ndarray]:
    """The wall time of a flat checkerboard band with these options, and the energies."""
    common = "--single-band --flat-band --use-lapack --memory 8000 --eigenvalue-file spectrum.dat"
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        arguments = [binary.resolve(), *f"{common} {options}".split()]
        subprocess.run(
            arguments, cwd=folder, check=True, capture_output=True, env={"OPENBLAS_NUM_THREADS": "1"}
        )
        return time.perf_counter() - start, np.loadtxt(Path(folder, "spectrum.dat"), ndmin=2)[:, 2]


def rows(peers: Peers) -> list[Row]:
    result = one_sector("4x6", 8, 4)
    energies, hamiltonian = result.sectors[0].energies, result.spectrum.hamiltonian
    np.testing.assert_allclose(baseline_levels(hamiltonian, 0, 4), energies, atol=1e-10)
    job, ours = "one 4x6 sector, 4 levels, float64", timed(lambda: one_sector("4x6", 8, 4))
    baseline = timed(lambda: baseline_levels(hamiltonian, 0, 4), 2, warm_up=False)
    table = [Row(job, ours, BASELINE, baseline, 3.6)]
    if peers.has("quspin"):
        from quspin_sector import quspin_levels

        np.testing.assert_allclose(quspin_levels(hamiltonian, 4), energies, atol=1e-10)
        table.append(Row(job, ours, "QuSpin", timed(lambda: quspin_levels(hamiltonian, 4), 1, warm_up=False)))
    labels = {name: label_seconds(name, 1) for name in SWEEPS}
    if peers.diagham:
        seconds, theirs = diagham(peers.diagham, "-p 8 -x 4 -y 6 --only-kx 0 --only-ky 0 -n 4")
        np.testing.assert_allclose(theirs, energies, atol=1e-10)
        table.append(Row(job, ours, "DiagHam", seconds, 3))
    for name, seconds in labels.items():
        table.append(
            Row(
                f"one label of a 4x6 `{name}` study", seconds, "one sector of the baseline", baseline, 1 / 0.7
            )
        )
    if available_cores() > 1:
        table.append(
            Row(
                "the same, on two cores",
                label_seconds("checkerboard", 2),
                "one core",
                labels["checkerboard"],
                1.7,
            )
        )
    if peers.diagham:
        seconds, _ = diagham(peers.diagham, "-p 8 -x 4 -y 6 -n 2 --full-momentum")
        table.append(
            Row(
                "the same, on one core",
                labels["checkerboard"],
                "DiagHam: 24 sectors, 2 levels, no entanglement",
                seconds,
                20,
            )
        )
        seconds, theirs = diagham(peers.diagham, "-p 10 -x 5 -y 6 --only-kx 0 --only-ky 0 -n 1")
        one_sector("3x6", 6, 1)
        start = time.perf_counter()
        np.testing.assert_allclose(one_sector("5x6", 10, 1).sectors[0].energies, theirs, atol=1e-9)
        table.append(Row("one 5x6 sector, 1 level", time.perf_counter() - start, "DiagHam", seconds, 3))
    return table
