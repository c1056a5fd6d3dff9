from importlib.metadata import version


def test_the_version(command):
    assert command("--version").out == f"chernforge {version('chernforge')}\n"


def test_plan_takes_a_wannier90_model_with_an_interaction(command, examples):
    job = ["plan", examples / "wannier90/buckled_tb.dat", "--cluster", "2x3", "--particles", 2, "--band", 0]
    found = command(*job, "--band", 1, "--interaction", 'kind="coulomb", epsilon=5', "--json").json
    assert found["states"] == 66


def test_plan_takes_a_polarisation_of_zero(command):
    job = ["kagome", "--cluster", "2x3", "--particles", 2, "--partner", "spin", "--polarisation", 0]
    assert command("plan", *job, "--json").json["states"] == 36


def test_design_refuses_options_of_a_cluster_without_one(command, tmp_path):
    result = command("design", "kagome", "--target", "trace", "--flat", "--out", tmp_path)
    assert result.status == 2 and "go only with --cluster" in result.err
