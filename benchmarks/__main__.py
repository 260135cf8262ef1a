"""The benchmarks that need no files of yours, one after another.

Each also runs alone: python -m benchmarks.kernels
"""

import subprocess
import sys

SPEED = ("importing", "command_line", "dashboard", "review", "events", "growing", "live", "archive")
METHODS = ("kernels", "library", "quality")

for name in (*SPEED, *METHODS):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
