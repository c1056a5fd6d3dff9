import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import xarray

import chernforge
from chernforge.errors import InputError
from chernforge.store import load as loading
from chernforge.store.load import load
from chernforge.study import filling
from chernforge.study.run import run

pytestmark = pytest.mark.usefixtures("no_report")

VERSION_1 = Path(__file__).parent / "format_1"


def test_only_the_variables_asked_for_take_memory(cloud, tmp_path, monkeypatch):
    monkeypatch.setattr(filling, "LARGEST_CHUNK", 10_000)
    cloud["sample"][0]["count"] = 200_000
    run(cloud, tmp_path)
    load(tmp_path, "m")
    tracemalloc.start()
    data = load(tmp_path)
    chern = data.chern.values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * chern.nbytes and data.nbytes > 10 * chern.nbytes


@pytest.mark.parametrize(
    "rows", [7, -1, slice(95, 2000, 7), slice(None, None, -3), slice(5, 5), [2900, 3, 3]]
)
def test_part_of_a_variable_can_be_read(cloud, tmp_path, monkeypatch, rows):
    run(cloud, tmp_path)
    whole = load(tmp_path)
    monkeypatch.setattr(loading, "READ_AT_ONCE_BYTES", 0)
    xarray.testing.assert_identical(load(tmp_path).isel(sample=rows).load(), whole.isel(sample=rows))


def test_a_parameter_named_like_a_result_is_prefixed(tmp_path):
    names = ["gap", "chern", "sample", "param_gap", "lambda"]
    model = chernforge.tight_binding(
        lattice=[[1, 0], [0, 1]],
        orbitals={"A": [0, 0], "B": [0.5, 0.5]},
        parameters=dict.fromkeys(names, 1.0),
        onsite={"A": " + ".join(names)},
        hoppings=[("A", "B", (0, 0), 1)],
    )
    point = {name: 2.0 + n for n, name in enumerate(names)}
    run({"model": model, "sample": {"method": "points", "points": [point]}}, tmp_path)
    data = load(tmp_path).isel(sample=0)
    loaded = ["param_gap", "param_chern", "param_sample", "param_param_gap", "lambda"]
    assert [data[name] for name in loaded] == list(point.values()) and data.chern == 0


def test_a_chunk_is_a_netcdf_file_that_says_where_it_came_from(cloud, tmp_path):
    run(cloud, tmp_path)
    with xarray.open_dataset(max(tmp_path.glob("samples/*")), engine="h5netcdf") as chunk:
        assert np.array_equal(chunk.param_t1, load(tmp_path).t1.sel(sample=chunk.sample))
        assert chunk.format_version == 1 and "chernforge" in json.loads(chunk.versions)
        assert json.loads(chunk.model)["parameters"]["m"] == 1.05
        assert json.loads(chunk.study)["sample"][0]["seed"] == 1


def test_a_study_of_format_version_1_still_loads():
    data = load(VERSION_1)
    assert data.m.values.tolist() == [0, 0.1, 1, 3]
    assert data.chern.values.tolist() == [-1, -1, -1, 0]
    assert data.phase.values.tolist() == ["fci", "fci", "skipped", "skipped"]
    assert (data.gap[:2] > data.splitting[:2]).all() and data.gap[2:].isnull().all()


def test_what_cannot_be_loaded_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no study"):
        load(tmp_path)
    with pytest.raises(InputError, match="did you mean 'chern'"):
        load(VERSION_1, ["Chern"])
    newer = shutil.copytree(VERSION_1, tmp_path / "newer") / "study.json"
    newer.write_text(json.dumps(json.loads(newer.read_text()) | {"chernforge_format": 99}))
    with pytest.raises(InputError, match="newer chernforge"):
        load(newer.parent)
