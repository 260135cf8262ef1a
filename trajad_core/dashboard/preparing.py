"""Getting the Events and Review pages ready while the analyst looks at another one."""

import time
from collections.abc import Iterator

from trajad_core.dashboard.review_page import screen
from trajad_core.services import growing
from trajad_core.services.idle_work import IdleWorker
from trajad_core.services.opened import open_data
from trajad_core.store.period import Period

FIRST_PAINT_S = 2.0  # without a GPU, the browser needs both cores for this long after a pause begins


def prepare_pages(data_id: str, period: Period | None, model_id: str | None) -> Iterator[None]:
    time.sleep(FIRST_PAINT_S)
    yield
    growing.events_of(data := open_data(data_id, period))
    yield
    screen.warm_up(data, model_id)


PREPARER = IdleWorker(prepare_pages)
