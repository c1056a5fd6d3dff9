"""Run the benchmarks and print their table; with --write, put it in docs/performance.md."""

import argparse
import platform
import re
from importlib import import_module
from pathlib import Path

from harness import Peers, Row
from threadpoolctl import threadpool_limits

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
NAMES = sorted(path.stem for path in HERE.glob("*.py") if "\ndef rows(" in path.read_text(encoding="utf-8"))
HEADER = "| Job | chernforge | Peer | Its time | Ratio | Target |\n|---|---|---|---|---|---|"


def duration(seconds: float) -> str:
    unit, scale = next((u for u in (("s", 1), ("ms", 1e3)) if seconds * u[1] >= 1), ("µs", 1e6))
    return f"{seconds * scale:.3g} {unit}"


def line(row: Row) -> str:
    ratio = row.peer_seconds / row.seconds
    target = "" if row.target is None else f"{row.target:.3g}{'' if ratio >= row.target else ' (missed)'}"
    shown = f"{ratio:.0f}" if ratio >= 100 else f"{ratio:.3g}"
    cells = [row.job, duration(row.seconds), row.peer, duration(row.peer_seconds), shown, target]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(NAMES)}; by default all")
    parser.add_argument("--diagham", type=Path, help="an installed FCICheckerboardLatticeModel binary")
    parser.add_argument("--wannier90", type=Path, help="the hr file of 1T'-MoS2, for the Z2 benchmark")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names).difference(NAMES):
        parser.error(f"there is no benchmark {min(unknown)!r}; there are: {', '.join(NAMES)}")
    if options.write and options.names:
        parser.error("the table comes from one whole run, so --write takes no names")
    lines = [HEADER]
    print(HEADER)
    for name in options.names or NAMES:
        module = import_module(name)
        with threadpool_limits(1):
            for row in module.rows(Peers(options.diagham, options.wannier90)):
                lines.append(line(row))
                print(lines[-1], flush=True)
    if options.write:
        table = "\n".join([*lines, "", f"Python {platform.python_version()} on {platform.machine()}."])
        page = PAGE.read_text(encoding="utf-8")
        PAGE.write_text(
            re.sub(r"(?s)(?<=<!-- table -->\n).*(?=\n<!-- end -->)", table, page), encoding="utf-8"
        )


if __name__ == "__main__":
    main()
