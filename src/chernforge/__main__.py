"""`python -m chernforge` is the `chernforge` command."""

from chernforge.cli import main

main()
