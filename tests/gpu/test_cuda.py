"""The CUDA path without a card: its refusals, its kernels in the simulator, and their compilation."""

import json
import os
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest

from chernforge import errors
from chernforge.cuda import require_device
from chernforge.errors import InputError
from chernforge.label import topology
from chernforge.study import labelling
from chernforge.study.file import read_study

HERE = Path(__file__).parent
ED = ["ed", "checkerboard", "--cluster=3x4", "--particles=4"]
needs_numba_cuda = pytest.mark.skipif(not find_spec("numba_cuda"), reason="numba-cuda is not installed")


def python(*arguments, **environment):
    """Numba reads its settings when it is imported, so each needs a process of its own."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=600)


def run_on_device(simulated):
    result = python("-m", "pytest", "-q", HERE / "on_device.py", NUMBA_ENABLE_CUDASIM=str(int(simulated)))
    assert result.returncode == 0, result.stdout + result.stderr


@needs_numba_cuda
def test_in_the_simulator():
    run_on_device(simulated=True)


def test_on_a_card():
    try:
        require_device("cuda")
    except InputError as error:
        pytest.skip(str(error))
    run_on_device(simulated=False)


@needs_numba_cuda
def test_every_kernel_compiles_to_ptx_without_floating_point_atomics():
    result = python(HERE / "compile_kernels.py", NUMBA_ENABLE_CUDASIM="0")
    assert result.returncode == 0, result.stderr
    compiled = json.loads(result.stdout)
    # One for each precision and no more, since a launch chooses its kernel by dtypes alone.
    expected = {"recur": 2, "add_up": 2, "list_rows": 1, "prove_degrees": 1}
    assert Counter(name for name, _ in compiled) == expected
    for name, ptx in compiled:
        atomics = {word for word in ptx.split() if word.startswith(("atom.", "red."))}
        assert ".entry" in ptx
        assert {word.split(".")[-1] for word in atomics} == ({"u64"} if name == "recur" else set())


@needs_numba_cuda
def test_without_a_card_the_commands_refuse_before_any_work(examples, tmp_path):
    for arguments in (ED, ["run", examples / "first_look.toml", "--out", tmp_path / "out"]):
        hidden = {"NUMBA_DISABLE_CUDA": "1", "NUMBA_ENABLE_CUDASIM": "0"}
        result = python("-m", "chernforge", *arguments, "--device=cuda", **hidden)
        assert (result.returncode, result.stdout) == (2, "")
        assert result.stderr.startswith("error: CUDA is not available here")
    assert not (tmp_path / "out").exists()


def test_without_the_extra_the_error_names_it(monkeypatch, command):
    require_device.cache_clear()
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    result = command(*ED, "--device=cuda")
    assert result.status == 2
    assert "chernforge[gpu]" in result.err


def test_an_unknown_device_is_refused():
    with pytest.raises(InputError, match="did you mean 'cuda'"):
        require_device("CUDA")


def test_a_failing_card_stops_a_study_instead_of_spoiling_its_labels(monkeypatch, examples):
    def lost(*arguments):
        raise RuntimeError("the card is lost")

    monkeypatch.setattr(topology, "label_topology", lost)
    study = read_study(examples / "first_look.toml")
    with pytest.raises(RuntimeError, match="the card is lost"):
        labelling.single_particle(study, study.plan.draw(0, 2), "cuda")


def test_the_cpu_path_imports_nothing_of_cuda():
    script = (
        "import sys, chernforge as cf;"
        "cf.diagonalize(cf.model('checkerboard'), '3x5', 5, sectors=['0,0'], levels=1);"
        "print({'numba.cuda', 'numba_cuda', 'cuda.bindings', 'cupy'} & set(sys.modules))"
    )
    result = python("-c", script)
    assert result.stdout.strip() == "set()", result.stderr
