import numpy as np
import pytest
import xarray as xr

import chernforge as cf
from chernforge.errors import InputError
from chernforge.formats.form_factor_file import FormFactorFile, FormFactors, Layout
from chernforge.label.manybody import diagonalize
from chernforge.learn.form_factors.bands import model_form_factors, read_band


@pytest.fixture(scope="module")
def samples():
    return model_form_factors(cf.model("checkerboard"), {"t2": np.array([0.29, 0.4])}, "3x4")[0]


@pytest.fixture
def rewritten(samples, tmp_path):
    """Write the samples, then the file that `change` makes of their data set."""

    def write(change):
        samples.save(tmp_path / "whole.nc")
        change(xr.load_dataset(tmp_path / "whole.nc")).to_netcdf(tmp_path / "changed.nc", engine="h5netcdf")
        return tmp_path / "changed.nc"

    return write


def test_a_file_gives_the_models_spectrum(samples, tmp_path):
    samples.save(tmp_path / "bands.nc")
    read = diagonalize(read_band(tmp_path / "bands.nc", 1), particles=4, threads=1)
    direct = diagonalize(cf.model("checkerboard").set(t2=0.4), "3x4", 4, threads=1)
    assert read.topology.chern == -1
    for ours, theirs in zip(read.sectors, direct.sectors, strict=True):
        assert np.allclose(ours.energies, theirs.energies, atol=1e-5)


@pytest.mark.parametrize("sample", [None, 2, -1])
def test_a_file_of_several_needs_a_sample_that_it_has(samples, tmp_path, sample):
    samples.save(tmp_path / "bands.nc")
    with pytest.raises(InputError, match="holds 2 samples"):
        read_band(tmp_path / "bands.nc", sample)


def test_dimensions_may_come_in_any_order_and_energies_may_be_missing(samples, rewritten):
    read = FormFactorFile(rewritten(lambda file: file.drop_vars(["energies", "twist"]).transpose()))[:]
    assert np.array_equal(read.form_factors, samples.form_factors)
    assert not read.energies.any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda file: file.drop_vars("interaction"), "'interaction'.* is missing"),
        (lambda file: file.isel(part=0), "has the dimensions"),
        (lambda file: file.isel(site=slice(None, None, -1)), "momenta must be"),
        (lambda file: file.assign(transfers=file.transfers * 2 * np.pi), "no reduced momentum"),
        (lambda file: file.isel(transfer=slice(1, None)), "lack q = 0"),
        (lambda file: file.isel(transfer=[0, 1, 1]), "twice"),
        (lambda file: file.assign(form_factors=file.form_factors * np.nan), "NaN"),
        (lambda file: file.assign(interaction=file.interaction + 1), "Hermitian"),
        (lambda file: file.assign(lattice=file.lattice.astype(str)), "no numbers"),
    ],
)
def test_a_faulty_file_is_refused_with_its_name_and_the_cause(rewritten, change, cause):
    with pytest.raises(InputError, match=rf"changed\.nc: .*{cause}"):
        FormFactorFile(rewritten(change))[:]


def test_what_is_no_netcdf_file_is_refused(tmp_path):
    (tmp_path / "text.nc").write_text("no netCDF")
    for name, cause in (("text.nc", "cannot be read"), ("absent.nc", "no such file")):
        with pytest.raises(InputError, match=cause):
            FormFactorFile(tmp_path / name)


def test_one_channel_and_a_shared_interaction_need_no_axes():
    cluster = cf.Cluster.of("2x3")
    layout = Layout(cluster, cf.Lattice(np.eye(2)), cluster.momenta)
    samples = FormFactors.of(layout, np.ones((4, 6, 6)), np.arange(6.0))
    assert samples.form_factors.shape == (4, 6, 1, 6)
    assert samples.interaction[3, :, 0, 0].tolist() == [0, 1, 2, 3, 4, 5]
    with pytest.raises(InputError, match="must have the shape"):
        FormFactors.of(layout, np.ones((4, 5, 6)), np.arange(6.0))
