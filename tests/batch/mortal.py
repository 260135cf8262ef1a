"""Run by a test's own process or Dask worker, which then dies at a set point and not at a lucky moment.

A file named after a step, in the folder $DOOM, is taken by the first process that has written that step's
files. It is renamed to that process's id, and the process kills itself before the step counts as finished.
"""

import functools
import inspect
import os
import signal
from pathlib import Path

from trajad_core.store import work

finish = inspect.unwrap(work._finish)  # Dask runs this file twice


@functools.wraps(finish)
def finish_or_die(program, step, *arguments):
    def fatal(*given):
        result = step(*given)
        try:
            Path(os.environ["DOOM"], step.__name__).rename(Path(os.environ["DOOM"], f"{os.getpid()}.died"))
        except FileNotFoundError:
            return result
        os.kill(os.getpid(), signal.SIGKILL)

    finish(program, fatal, *arguments)


work._finish = finish_or_die

if __name__ == "__main__":
    from trajad_core.cli import main

    main()
