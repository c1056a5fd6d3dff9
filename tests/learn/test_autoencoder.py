"""The autoencoder, its latent space and the classifiers."""

from dataclasses import replace

import numpy as np
import pytest

import chernforge as cf
from chernforge.errors import InputError
from chernforge.label.manybody import ManyBodySettings
from chernforge.learn.form_factors import supervised
from chernforge.learn.form_factors.assess import assess, spectra
from chernforge.learn.form_factors.bands import model_form_factors
from chernforge.learn.form_factors.dataset import FormFactorSet
from chernforge.learn.form_factors.gauge import Gauge
from chernforge.learn.form_factors.latent import LatentSpace, interpolate
from chernforge.learn.form_factors.pca import sample_mixture
from chernforge.learn.form_factors.vae import Vae, train_vae

torch = pytest.importorskip("torch")
SETTINGS = ManyBodySettings.parse({"cluster": "3x5", "particles": 5, "flat": True})
T2 = np.linspace(0.15, 0.9, 40)
HELD_OUT = supervised.held_out_mask(len(T2))


@pytest.fixture(scope="module")
def data():
    found, _ = model_form_factors(cf.model("checkerboard"), {"t2": T2}, "3x5", SETTINGS)
    return FormFactorSet(found, gauge="independent")


@pytest.fixture(scope="module")
def space(data):
    return LatentSpace(train_vae(data, ~HELD_OUT, seeds=1, epochs=500), data)


def test_held_out_samples_are_reconstructed_though_the_data_vary_little(space, data):
    originals = data[HELD_OUT].form_factors
    variance = (np.abs(originals - originals.mean(axis=0)) ** 2).sum() / len(originals)
    error = (np.abs(space.reconstruct(HELD_OUT).form_factors - originals) ** 2).sum() / len(originals)
    assert error < space.vae.loss(data, HELD_OUT).reconstruction < 0.03 * variance


def test_the_loss_counts_what_the_subspace_misses(space, data):
    far, _ = model_form_factors(cf.model("checkerboard"), {"phi": np.array([0.3, 0.35])}, "3x5")
    fixed = space.vae.gauge.fix(far.form_factors)
    error = (np.abs(space.vae.decode(space.vae.encode(fixed)) - fixed) ** 2).sum() / 2
    assert error > 0.5
    assert space.vae.loss(FormFactorSet(far)).reconstruction == pytest.approx(error, rel=0.1)


def test_a_regauged_sample_has_the_same_latent_point(space, data):
    phases = np.exp(2j * np.pi * np.random.default_rng(1).random((len(data), 15)))
    turned = Gauge(data.layout).apply(data[:].form_factors, phases)
    assert np.abs(turned - data[:].form_factors).max() > 0.5
    assert np.allclose(space.vae.encode(turned), space.points, atol=1e-3)


def test_the_parameter_is_regressed_from_the_latent_point(space):
    guesses = supervised.regress_parameters(
        space.points[~HELD_OUT], T2[~HELD_OUT, None], space.points[HELD_OUT]
    )
    assert np.abs(guesses[:, 0] - T2[HELD_OUT]).max() < 0.01


def test_generated_form_factors_are_labelled_and_checked(space):
    found = assess(space.generate(interpolate(space.points[[8, 38]], 3)[[0, 2]]), SETTINGS)
    assert found["phase"].tolist() == ["fci", "none"]
    assert found["chern"].tolist() == [-1, -1]
    assert (found["distance"] > 1e-6).all()
    assert (found["distance"] < 0.02).all()


def test_a_flat_job_drops_the_dispersion_of_given_form_factors(data):
    dispersive = replace(data[[8]], energies=np.arange(15.0)[None])
    assert assess(dispersive, SETTINGS)["gap"] == pytest.approx(assess(data[[8]], SETTINGS)["gap"])


def test_relabelling_runs_on_the_device_that_is_asked_for(data):
    if torch.cuda.is_available():
        pytest.skip("there is a GPU")
    for label in (assess, spectra):
        with pytest.raises(InputError, match=r"cuda|gpu"):
            label(data[[8]], SETTINGS, device="cuda")


def test_the_filter_keeps_what_it_is_asked_for(space):
    points = space.extrapolate(50, width=3)
    threshold = np.median(space.survey(points)["wu_metric"])
    kept = space.survey(space.filter(points, chern=-1, metric=(threshold, np.inf)))
    assert 0 < len(kept["chern"]) <= 25
    assert (kept["chern"] == -1).all()
    assert (kept["wu_metric"] >= threshold).all()


def test_pulling_back_is_the_adjoint_of_decoding(space, data):
    point, gradient, steps = space.points[5], data[[0]].form_factors[0] * (1 + 0.5j), 0.01 * np.eye(3)
    slopes = (space.vae.decode(point + steps) - space.vae.decode(point - steps)) / 0.02
    expected = (gradient.conj() * slopes).real.sum(axis=(1, 2, 3))
    assert np.allclose(space.vae.pull_back(point, gradient), expected, atol=0.01 * np.abs(expected).max())


def test_a_saved_autoencoder_is_the_same_one(space, data, tmp_path):
    space.vae.save(tmp_path / "vae.safetensors")
    loaded = Vae.load(tmp_path / "vae.safetensors")
    assert np.allclose(loaded.encode(data), space.points, atol=1e-5)
    assert np.allclose(loaded.decode(space.points), space.vae.decode(space.points), atol=1e-6)
    (tmp_path / "other.safetensors").write_text("something else")
    with pytest.raises(InputError, match="no autoencoder"):
        Vae.load(tmp_path / "other.safetensors")


def test_interrupted_training_resumes_to_the_same_weights(data, tmp_path, monkeypatch):
    from chernforge.learn.form_factors import training

    def interrupt(done, total):
        if done == 9:
            raise KeyboardInterrupt

    epochs_run, run_epoch = [], training._run_epoch
    whole = train_vae(data, seeds=2, epochs=6)
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0.0)
    with pytest.raises(KeyboardInterrupt):
        train_vae(data, seeds=2, epochs=6, checkpoints=tmp_path, progress=interrupt)
    monkeypatch.setattr(
        training, "_run_epoch", lambda *given: (epochs_run.append(given[-1]), run_epoch(*given))
    )
    resumed = train_vae(data, seeds=2, epochs=6, checkpoints=tmp_path)
    assert epochs_run == [3, 4, 5]
    assert np.array_equal(resumed.encode(data), whole.encode(data))


def test_the_best_seed_is_kept(data):
    losses = [train_vae(data, seeds=1, seed=seed, epochs=10).loss(data).total for seed in range(3)]
    assert train_vae(data, seeds=3, epochs=10).recipe.seed == np.argmin(losses)


@pytest.mark.parametrize("network", ["fully_connected", "transformer"])
def test_other_networks_learn_on_the_same_loop(data, network):
    before, after = (
        train_vae(data, network=network, seeds=1, epochs=epochs, learning_rate=rate).loss(data).total
        for epochs, rate in ((1, 1e-9), (8, 3e-4))
    )
    assert after < 0.8 * before


def test_wus_network_has_the_papers_size():
    from chernforge.learn.form_factors.networks import build, weight_count

    assert weight_count("wu", 146_304, 3) == pytest.approx(2 * (146_304 * 2048 + 8192 * 4096), rel=1e-3)
    with torch.device("meta"):
        network = build("wu", 100, 3)
        assert network["encoder"](torch.zeros(5, 100)).shape == (5, 6)
        assert network["decoder"](torch.zeros(5, 3)).shape == (5, 100)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_trains_like_the_cpu(data):
    cpu, cuda = (
        train_vae(data, seeds=1, epochs=20, device=name).loss(data).total for name in ("cpu", "cuda")
    )
    assert cuda == pytest.approx(cpu, rel=0.05)


def test_stretches_expose_what_a_random_split_hides():
    # Each stretch is a cluster of its own, whose label no other stretch gives away.
    stretches = np.repeat(np.arange(10), 6)
    features = np.eye(10)[stretches] + 0.01 * np.random.default_rng(0).standard_normal((60, 10))
    scores = supervised.supervised_baselines(features, np.array(["fci", "none"])[stretches % 2])
    for classifier in ("logistic", "svm", "network"):
        assert scores[classifier]["random"] == 1
        assert scores[classifier]["stretches"] <= 0.6


def test_a_mixture_draws_near_its_data():
    random = np.random.default_rng(0)
    centres = np.array([[3 + 1j, 0], [-3j, 2]])
    drawn = sample_mixture(
        centres[np.arange(64) % 2] + 0.05 * random.standard_normal((64, 2)), 40, clusters=2
    )
    distances = np.linalg.norm(drawn[:, None] - centres, axis=2)
    assert distances.min(axis=1).max() < 0.4
    assert set(distances.argmin(axis=1)) == {0, 1}
