import pickle
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np

from trajad_core.computing import computed_once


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


class Sum:
    @computed_once
    def total(self):
        return 1 + 2


def test_what_has_been_worked_out_can_be_copied_to_another_process():
    (worked := Sum()).total  # noqa: B018
    assert vars(pickle.loads(pickle.dumps(worked))) == {"total": 3}
