import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).parents[1] / "benchmarks" / "run.py"


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["z2", "--write"], "one whole run"), (["z3"], "no benchmark")]
)
def test_the_table_is_never_written_from_some_benchmarks_alone(arguments, cause):
    result = subprocess.run([sys.executable, RUN, *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 2 and cause in result.stderr
