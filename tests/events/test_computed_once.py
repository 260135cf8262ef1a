from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np

from trajad_core.motion.fixes import computed_once


def test_threads_that_ask_at_once_get_one_answer():
    class Sea:
        @computed_once
        def depths(self):
            return np.sort(np.random.default_rng(0).random(1_000_000))  # lets other threads run

    sea, together = Sea(), Barrier(4)

    def ask(_):
        together.wait()
        return sea.depths

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(ask, range(4))
    assert all(other is first for other in others)
    assert Sea().depths is not first
