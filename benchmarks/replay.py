"""Time `replay` of every run in a folder of penicillin runs: `python -m benchmarks.replay FOLDER`."""

import argparse
import resource
from pathlib import Path

from benchmarks.harness import measure_command


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument("folder", type=Path, help="with inline.parquet, offline.csv and outcomes.csv")
    folder = parser.parse_args().folder
    files = {"--inline": "inline.parquet", "--offline": "offline.csv", "--outcomes": "outcomes.csv"}
    tables = [part for option, name in files.items() for part in (option, folder / name)]
    cost = measure_command("replay", *tables, "--outcome", "titer", "--threshold", 27, "--json")
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"The whole command: {cost.seconds:.1f} s, {cpu:.1f} s of CPU, {cost.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
