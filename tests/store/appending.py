"""Another program that adds days to a data set: python appending.py FOLDER DAYS [STEP_TO_DIE_AT]

It prints each day once that is acknowledged. A step is a call that makes a write last, or deletes a file.
"""

import itertools
import os
import sys
from pathlib import Path

from crossings import daily, sailing

from trajad_core.ais.loading import read_rows
from trajad_core.store.store import Store

DAYS = daily(sailing(261000001, hours=8 * 24))


def add(store, number):
    """Odd days come as a live feed's do."""
    if number % 2:
        store.receive(read_rows(DAYS[number]))
        print(number, flush=True)
        store.settle()
    else:
        store.append(read_rows(DAYS[number]))
        print(number, flush=True)


def die_at(step):
    steps = itertools.count()

    def fatal(function):
        return lambda *given, **named: os._exit(9) if next(steps) == step else function(*given, **named)

    os.fsync, os.replace, os.unlink = fatal(os.fsync), fatal(os.replace), fatal(os.unlink)


if __name__ == "__main__":
    if sys.argv[3:]:
        die_at(int(sys.argv[3]))
    for number in sys.argv[2].split(","):
        add(Store(Path(sys.argv[1])), int(number))
