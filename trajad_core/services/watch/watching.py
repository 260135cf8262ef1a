"""One watch from its start to its end, for the command line and the dashboard alike."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from filelock import FileLock

from trajad_core.ais.loading import load
from trajad_core.ais.options import Area, ImportOptions
from trajad_core.errors import TrajadError
from trajad_core.services import growing
from trajad_core.services.opened import workspace
from trajad_core.services.watch import replay
from trajad_core.services.watch.alerts import AlertsFile, Messenger, Recipient, Webhook, delivering
from trajad_core.services.watch.feed import watch_feed
from trajad_core.services.watch.folder import Folder
from trajad_core.services.watch.health import health_of
from trajad_core.services.watch.receivers import Receiver, is_feed, receiver_of
from trajad_core.services.watch.status import Status


class Watch:
    """Making one refuses a wrong source or recipient, before any data set is made."""

    def __init__(
        self,
        source: str,
        alerts: Path | None = None,
        webhook: str | None = None,
        once: bool = False,
        receiver: Receiver | None = None,
        other_waters: bool = False,
        notify: Sequence[str] = (),
        area: Area | None = None,
        api_key: str | None = None,
    ) -> None:
        self.source, self.once, self.stop = source, once, threading.Event()
        self.other_waters = other_waters
        self.own_files = (alerts.resolve(),) if alerts else ()
        if not (receiver or is_feed(source) or Path(source).is_dir()):
            raise TrajadError(
                f'There is no folder "{source}". Give a folder, tcp://HOST:PORT, udp://HOST:PORT, '
                "aisstream, or - for standard input."
            )
        self.recipients: Sequence[Recipient] = [
            *([Webhook(webhook)] if webhook else []),
            *map(Messenger, dict.fromkeys(notify)),
            *([AlertsFile(alerts)] if alerts else []),
        ]
        self.receiver = receiver or (receiver_of(source, once, area, api_key) if is_feed(source) else None)

    def run(self, dataset_id: str, options: ImportOptions, tell: Callable[[str], None]) -> Status:
        """Until the source ends or `stop` is set."""
        status = Status(dataset_id, tell, self.own_files)
        status.insist("Starting", lambda: growing.begin_growing(dataset_id))
        with delivering(dataset_id, self.recipients, status.passing_notice):
            if self.receiver:
                watch_feed(self.source, self.receiver, options, status, self.stop)
            else:
                folder = Folder(Path(self.source).resolve(), options, status, self.other_waters)
                folder.watch(self.stop, self.once)
        status.note_data()
        return status


def dataset_to_fill(name: str, options: ImportOptions) -> str:
    """The id of the data set of this name, which is begun with these options if there is none."""
    with FileLock(workspace().folder / ".naming.lock"):  # two watches may start at the same moment
        known = workspace().dataset_named(name)
        dataset_id = known or workspace().create_dataset(name, "", options.to_dict())
        workspace().note_watched_as(dataset_id, name)
    return dataset_id


def options_of(name: str) -> ImportOptions | None:
    """How the data set of this name was read so far."""
    dataset_id = workspace().dataset_named(name)
    return ImportOptions.from_dict(workspace().dataset(dataset_id).options) if dataset_id else None


# Feeds that run inside the dashboard's server, for as long as it runs.

log = logging.getLogger(__name__)


@dataclass
class BackgroundFeed:
    watch: Watch
    is_running: bool = True
    failure: str | None = None
    thread: threading.Thread | None = None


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

    feed.thread = threading.Thread(target=run, daemon=True)
    feed.thread.start()
    return dataset_id


def end_feeds(tell: Callable[[str], None]) -> None:
    """In good order, as the server ends. Python would wait for their searches, which never end unasked."""
    running = [feed for feed in _feeds.values() if feed.is_running]
    for feed in running:
        feed.watch.stop.set()
    if running:
        tell("Storing and searching the live feed's last reports.")
    for thread in filter(None, (feed.thread for feed in running)):
        thread.join()
