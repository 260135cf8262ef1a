"""Feeds that run inside the dashboard's server, for as long as it runs."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from trajad_core.ais.loading import load
from trajad_core.ais.options import Area, ImportOptions
from trajad_core.errors import TrajadError
from trajad_core.services.opened import workspace
from trajad_core.services.watch import replay
from trajad_core.services.watch.health import health_of
from trajad_core.services.watch.receivers import is_feed
from trajad_core.services.watch.watching import Watch, dataset_to_fill, options_of

log = logging.getLogger(__name__)


@dataclass
class BackgroundFeed:
    watch: Watch
    is_running: bool = True
    failure: str | None = None


_feeds: dict[str, BackgroundFeed] = {}
_starting = threading.Lock()


def feed_of(dataset_id: str) -> BackgroundFeed | None:
    """The latest one that this server started into the data set, running or not."""
    return _feeds.get(dataset_id)


def is_live(dataset_id: str) -> bool:
    """Whether this server or `trajad watch` is adding a feed to the data set."""
    feed = feed_of(dataset_id)
    return bool(feed and feed.is_running) or health_of(dataset_id) is not None


def start_feed(
    address: str, name: str, notify: Sequence[str] = (), area: Area | None = None, api_key: str | None = None
) -> str:
    """Returns the id of the data set."""
    if address == "-" or not is_feed(address):
        raise TrajadError("Give the feed as tcp://HOST:PORT or udp://HOST:PORT.")
    with _starting:
        if (dataset_id := workspace().dataset_named(name)) and is_live(dataset_id):
            raise TrajadError(f'A feed is already filling "{name}". Stop it first, or give another name.')
        options = options_of(name) or ImportOptions(area=area)
        watch = Watch(address, notify=notify, area=area, api_key=api_key)
        return _start(watch, dataset_to_fill(name, options), options)


def start_replay() -> str:
    """Into a new data set with the sample's earlier days, unless a replay is running. Returns its id."""
    with _starting:
        for dataset_id, feed in _feeds.items():
            if feed.is_running and feed.watch.source == replay.SOURCE:
                return dataset_id
        history, last_day = replay.history_and_last_day()
        origin = f"A replay of a recording. {replay.SAMPLE.origin}"
        dataset_id = workspace().add_dataset(load(history), replay.NAME, origin)
        return _start(
            Watch(replay.SOURCE, receiver=partial(replay.replayed, last_day)), dataset_id, ImportOptions()
        )


def _start(watch: Watch, dataset_id: str, options: ImportOptions) -> str:
    feed = _feeds[dataset_id] = BackgroundFeed(watch)

    def run() -> None:
        try:
            watch.run(dataset_id, options, log.info)
        except Exception as error:
            feed.failure = str(error)
            if not isinstance(error, TrajadError):
                log.exception("A feed failed")
        finally:
            feed.is_running = False

    threading.Thread(target=run, daemon=True).start()
    return dataset_id
