import numpy as np
import pytest

import chernforge as cf
from chernforge.design.search import design_model
from chernforge.learn.form_factors.bands import model_form_factors, read_band
from chernforge.learn.form_factors.dataset import FormFactorSet
from chernforge.learn.form_factors.vae import train_vae

pytest.importorskip("torch")


def test_a_latent_point_is_designed_and_written_as_a_physical_form_factor(tmp_path):
    model, keys = cf.model("checkerboard", t2=0.15), {"flat": True, "over": "latent", "vae": tmp_path / "vae"}
    samples, _ = model_form_factors(model, {"t2": np.linspace(0.12, 0.7, 24)}, "3x4")
    train_vae(FormFactorSet(samples), seeds=1, epochs=300, latent=2).save(keys["vae"])
    design = design_model(model, "3x4", 4, steps=15, threads=1, **keys)
    assert design.found and design.checks[0].gap > 1.5 * design.start.checks[0].gap
    design.save(tmp_path / "band.nc")
    band = read_band(tmp_path / "band.nc")
    assert np.abs(band.form_factors.sum(axis=1)).max() == pytest.approx(1, abs=1e-5)
    assert cf.diagonalize(band, particles=4, threads=1).gap == pytest.approx(design.checks[0].gap)
    with pytest.raises(cf.InputError, match="3x4 alone"):
        design_model(model, "3x5", 5, **keys)
