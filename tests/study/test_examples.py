import pytest

from chernforge.models.catalogue import NAMES
from chernforge.study.examples import examples
from chernforge.study.file import read_study


@pytest.mark.parametrize("name", examples())
def test_init_writes_a_study_with_all_it_needs(command, tmp_path, name):
    assert command("init", name, "--out", tmp_path).status == 0
    study = read_study(tmp_path / f"{name}.toml")
    assert study.plan.count or study.stages


def test_init_lists_the_examples_and_never_overwrites(command, tmp_path, snapshot):
    assert "first_look" in command("init").out
    assert "did you mean 'first_look'" in command("init", "firstlook", "--out", tmp_path).err
    (tmp_path / "haldane.toml").write_text("mine")
    before = snapshot(tmp_path)
    result = command("init", "haldane_cloud", "--out", tmp_path)
    assert result.status == 2 and "haldane.toml exists" in result.err and snapshot(tmp_path) == before


def test_models_lists_parameters_and_units(command):
    assert "theta = 3.89 degrees" in command("models", "tmote2").out
    listed = {model["name"]: model for model in command("models", "--json").json["models"]}
    assert tuple(listed) == NAMES and listed["haldane"]["parameters"]["t1"] == "1.0+0.0j"


def test_init_refuses_a_file_for_its_folder(command, tmp_path):
    (tmp_path / "taken").touch()
    result = command("init", "first_look", "--out", tmp_path / "taken")
    assert result.status == 2 and "taken is not a folder" in result.err
