#!/usr/bin/env python3
"""Times each feature of each program on a small input and on one ten times the size, and prints a table."""

import argparse
import tempfile
from pathlib import Path

from suite.markdown import row, table
from suite.runs import Failure
from suite.sweep import HEAD, Sweep

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="folder of the built programs")
    parser.add_argument("pattern", nargs="?", default="", help="only rows whose program and feature match")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    print(table(HEAD, []))
    with tempfile.TemporaryDirectory() as scratch:
        try:
            for cells in Sweep(arguments.programs, arguments.threads, Path(scratch)).rows(arguments.pattern):
                print(row(cells), flush=True)
        except Failure as failure:
            raise SystemExit(failure) from failure
