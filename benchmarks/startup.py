"""How long the client takes to import, and the command line to print its help. The goal for each is 0.4 s."""

import statistics
import subprocess
import sys
import time

import typer

from benchmarks.common import FOLDLINE

COMMANDS = {
    "Python alone": [sys.executable, "-c", ""],
    "importing the client": [sys.executable, "-c", "from foldline_api.client import AsyncClient, Client"],
    "foldline --help": [FOLDLINE, "--help"],
    "foldline predict --help": [FOLDLINE, "predict", "--help"],
}


def time_command(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main(runs: int = 11) -> None:
    """Each time is of a whole process, after one run that compiles the bytecode."""
    for name, command in COMMANDS.items():
        _, *times = (time_command(command) for _ in range(runs + 1))
        print(f"{name}: median {statistics.median(times):.3f} s, longest {max(times):.3f} s", flush=True)


if __name__ == "__main__":
    typer.run(main)
