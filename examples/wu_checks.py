"""Checks of Wu et al.'s claims that go beyond [learn], on the finished study in a folder.

python examples/wu_checks.py FOLDER plaquettes|fci_only|gauge|zones
python examples/wu_checks.py FOLDER networks [EPOCHS [ZONES]]
python examples/wu_checks.py FOLDER waves [DECODER ...]
"""

import sys
import time
from collections import Counter
from dataclasses import replace

import numpy as np

import chernforge as cf
from chernforge.formats.form_factor_file import FormFactors
from chernforge.learn.form_factors.bands import model_form_factors
from chernforge.learn.form_factors.dataset import FormFactorSet, evenly
from chernforge.learn.form_factors.experiments import findings
from chernforge.learn.form_factors.latent import LatentSpace
from chernforge.learn.form_factors.summary import wave_rows
from chernforge.learn.form_factors.supervised import latent_accuracy
from chernforge.learn.form_factors.twin import physical_twin
from chernforge.learn.form_factors.vae import train_vae
from chernforge.learn.form_factors.wave_experiments import search
from chernforge.study.stages.learn import open_workbench


def plaquettes(bench):
    """The components' Chern numbers on the plaquettes of the cluster's own steps, not of the shortest."""
    layout = bench.data.layout
    steps = layout.find(layout.cluster.steps)
    (first, second), (across, up) = (
        bench.basis.components.sum(axis=2)[:, steps].swapaxes(0, 1),
        layout.destinations[steps],
    )
    loops = first * second[:, across] * np.conj(first[:, up] * second)
    print(np.rint(-layout.lattice.orientation * np.angle(loops).sum(axis=1) / (2 * np.pi)))


def networks(bench, epochs=100, zones=7):
    """The four networks on the study's split, with the first zones only."""
    kept = slice(zones * bench.data.layout.cluster.sites)
    whole = bench.data[:]
    layout = replace(whole.layout, transfers=whole.layout.transfers[kept])
    data = FormFactorSet(
        FormFactors(layout, whole.form_factors[:, kept], whole.interaction[:, kept], whole.energies)
    )
    runs = [
        ("subspace", None),
        *((name, epochs) for name in ("subspace", "wu", "fully_connected", "transformer")),
    ]
    for network, length in runs:
        started = time.process_time()
        vae = train_vae(data, ~bench.held_out, network=network, epochs=length, seeds=1, kl_weight=1)
        seconds, weights = (
            time.process_time() - started,
            sum(each.numel() for each in vae.network.parameters()),
        )
        print(f"{network}: {weights} weights, {vae.recipe.epochs} epochs, {seconds:.0f} s", flush=True)
        print(" ", vae.loss(data, bench.held_out), flush=True)


def fci_only(bench):
    """The Chern numbers that an autoencoder generates after seeing only FCI samples with C = -1."""
    members = (bench.phases == "fci") & (bench.geometry["chern"] == -1)
    space = LatentSpace(train_vae(bench.data, members, seeds=1), bench.data)
    for width in (1, 2, 3, 4):
        print(width, Counter(space.survey(space.extrapolate(1000, width))["chern"].tolist()))


def gauge(bench):
    """The latent points and the phases of randomly regauged samples, in the gauge-independent mode."""
    data = FormFactorSet(*bench.data.parts, gauge="independent")
    space = LatentSpace(train_vae(data, ~bench.held_out, seeds=1), data)
    print(space.vae.loss(data, bench.held_out), latent_accuracy(space.points, bench.phases, bench.held_out))
    samples = data[rows := np.flatnonzero(bench.held_out)]
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(samples.energies.shape))
    turned = replace(samples, form_factors=data.gauge.apply(samples.form_factors, phases))
    print("largest shift", np.abs(space.vae.encode(turned.form_factors) - space.points[rows]).max())
    some = evenly(np.arange(len(rows)), 8)
    print("same phase", bench.label("", turned[some], rows[some])["phase"] == bench.phases[rows[some]])


def waves(bench, *decoders):
    """The search for a charge density wave in each of these further networks."""
    for number in decoders or range(1, 6):
        found = bench.label("", bench.decoder(number).generate(search(bench, number)))
        print(f"decoder {number}:", Counter(found["phase"].tolist()), flush=True)
        for row in wave_rows(found):
            print(" ", *(found[name][row] for name in ("phase_reason", "entanglement_gap", "wu_metric")))


def zones(bench, shells=10):
    """Twins of the waves with the interaction on more zones, in which the generated form factor is zero."""
    host, _ = model_form_factors(
        cf.model("qbcp"), {"c0": np.zeros(1)}, bench.manybody.cluster, bench.manybody, shells=shells
    )
    waves = FormFactorSet.open(bench.files.path("waves.nc"))[wave_rows(findings(bench, "waves"))[:2]]
    padded = np.zeros((len(waves), *host.form_factors.shape[1:]), dtype=np.complex64)
    padded[:, host.layout.find(waves.layout.transfers)] = waves.form_factors
    samples = replace(host[np.zeros(len(waves), dtype=int)], form_factors=padded)
    twins = np.stack([physical_twin(samples[[row]], bench.manybody) for row in range(len(samples))])
    found = bench.label("", replace(samples, form_factors=twins))
    print(*(found[name] for name in ("phase_reason", "entanglement_gap", "chern", "resolved")), sep="\n")
    print(
        "largest |lambda| in the last shell",
        np.abs(twins[:, -6 * shells * host.layout.cluster.sites :]).max(),
    )


if __name__ == "__main__":
    CHECKS = {check.__name__: check for check in (plaquettes, networks, fci_only, gauge, waves, zones)}
    if len(sys.argv) < 3 or sys.argv[2] not in CHECKS:
        sys.exit(__doc__)
    CHECKS[sys.argv[2]](open_workbench(sys.argv[1]), *map(int, sys.argv[3:]))
