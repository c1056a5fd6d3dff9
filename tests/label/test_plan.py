def test_plan_gives_dimensions_and_chooses_tables_by_memory(command):
    job = ("plan", "checkerboard", "--cluster", "5x6", "--particles", 10, "--levels", 1, "--json")
    roomy, tight = command(*job, "--memory", "8GB").json, command(*job, "--memory", "500MB").json
    assert (roomy["states"], roomy["sectors"], roomy["solved_sectors"]) == (30_045_015, 30, 12)
    assert (roomy["tables"], tight["tables"]) == (True, False)
    assert tight["memory"] < 500e6 and tight["seconds"] > roomy["seconds"] > 0


def test_plan_says_where_crowded_levels_outrun_its_times(command):
    job = ("plan", "checkerboard", "--cluster", "3x5", "--particles")
    assert ["crowd" in command(*job, particles).out for particles in (3, 5, 12)] == [True, False, True]


def test_plan_answers_for_a_job_that_does_not_fit(command):
    answer = command("plan", "checkerboard", "--cluster", "9x9", "--particles", 27, "--json").json
    assert ("GB of memory" in answer["refusal"], answer["seconds"]) == (True, None)


def test_plan_counts_the_labels_of_a_study(command, examples):
    assert "64 labels" in command("plan", examples / "qbcp_line.toml").out
    assert "no [manybody]" in command("plan", examples / "haldane_cloud.toml").err
    assert "needs --cluster" in command("plan", "haldane").err


def test_a_study_takes_no_levels_from_the_command_line(command, examples):
    result = command("plan", examples / "first_look.toml", "--levels", 1)
    assert result.status == 2 and "holds all its settings itself" in result.err
