"""Stopwatches and the printed table."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

SIZES = (500, 5000, 50_000)  # trajectories
# A process starts with its parent's memory as its peak, so a small one in between does the measuring.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call([sys.executable, *sys.argv[1:]])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_maxrss, used.ru_utime + used.ru_stime, file=sys.stderr)
sys.exit(code)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float
    printed: str = ""
    cpu_seconds: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_gb:.1f} GB"


def best_of(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of a few runs, in seconds: the others include compiling or a busy machine."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def python(*arguments: object) -> Cost:
    """Run Python as a new process, and measure all of it."""
    done = subprocess.run(
        [sys.executable, "-c", WATCHER, *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    seconds, peak, cpu_seconds = map(float, done.stderr.splitlines()[-1].split())
    return Cost(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9, done.stdout, cpu_seconds)


def trajad(*arguments: object) -> Cost:
    return python("-m", "trajad_core.cli", *arguments)


def print_table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    print("\n| " + " | ".join(heading) + " |\n|" + "---|" * len(heading))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
