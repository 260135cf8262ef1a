"""Simulated traffic, and event logs written by hand, for the tests of cases."""

from dataclasses import replace
from datetime import timedelta

import polars as pl
from simulated import DAWN, OPEN_SEA, ship

from trajad_core.ais.loading import load
from trajad_core.cases.finding import join_cases
from trajad_core.cases.listing import ranked as ranked_cases
from trajad_core.cases.odd_tracks import odd_tracks
from trajad_core.cases.routine import Ships
from trajad_core.cases.signs import FINDINGS, SIGNS, as_findings
from trajad_core.engine import Waters, parts_of, search
from trajad_core.events.log import EventLog
from trajad_core.events.settings import EventSettings, default_settings
from trajad_core.motion.tracks import Tracks
from trajad_core.waters.berths import OUTLINES

MID_OCEAN = (30.0, -40.0)
DESERT = (25.0, 10.0)  # where a canal is land to any coastline


def mmsi(number):
    return str(219_000_000 + number)


def minutes(time):
    return (time - DAWN).total_seconds() / 60


def traffic_of(*tracks, columns=None):
    reports = pl.concat(tracks, how="diagonal_relaxed")
    return load(reports.select(columns or reports.columns))


def cases_in(*tracks, columns=None, word=None, record=None):
    traffic = traffic_of(*tracks, columns=columns)
    found = search(parts_of(traffic), Waters(default_settings(traffic.summary.sparse), (), record), None)
    return ranked_cases(join_cases(found.findings), word)


def listed(cases):
    return cases.drop_nulls("rank")


def ocean_voyage(*middle, number=1, hours_after=6, **where):
    """Six hours east at 12 kn, these legs, and east again."""
    legs = [(360, 12, 90), *middle, (60 * hours_after, 12, 90)]
    return ship(number, legs, **{"origin": MID_OCEAN, "every_s": 300, **where})


def through_traffic(count, hours=3, knots=12, width_nm=0.6, **where):
    """Ships bound east, 20 minutes apart and spread over the width of a lane."""
    return [
        ship(100 + n, [(60 * hours, knots, 90)], north=width_nm * (n % 7 / 6 - 0.5), start=20 * n, **where)
        for n in range(count)
    ]


def event(number, kind="loitering", start=0, end=60, rarity=3.0, north=0.0, other=None, **more):
    return {
        "event_id": f"{kind}-{number}-{start}",
        "kind": kind,
        "mmsi": mmsi(number),
        "other_mmsi": other and mmsi(other),
        "start": DAWN + timedelta(minutes=start),
        "end": DAWN + timedelta(minutes=end),
        "lat": OPEN_SEA[0] + north / 60,
        "lon": OPEN_SEA[1],
        "sentence": f"Did {kind}.",
        "rarity": float(rarity),
        **more,
    }


def event_log(*events):
    return EventLog(pl.DataFrame(list(events), SIGNS), pl.DataFrame(schema=OUTLINES), {})


def find_cases(traffic, run, events, *, zones=(), threshold=None, word=None):
    """The engine's last steps, on events that the test gives."""
    if threshold is not None:
        run = replace(run, model=run.model.with_threshold(run.model.chosen, threshold))
    odd = odd_tracks(run) if run else pl.DataFrame()
    waters = Waters(EventSettings(), zones)
    found = as_findings(events.rated, odd, Ships.of(Tracks(traffic, waters.settings)), waters)
    return ranked_cases(join_cases(found, traffic.timed), word, traffic.timed)


def ranked(*events, ships=None, **options):
    """The cases from these events of ships 1 to 4. `ships` gives some of them further columns."""
    tracks = [
        ship(number, [(30, 12, 90)], north=number, every_s=120).with_columns(
            **{name: pl.lit(value) for name, value in (ships or {}).get(number, {}).items()}
        )
        for number in range(1, 5)
    ]
    return find_cases(traffic_of(*tracks), None, event_log(*events), **options)


def findings(*events):
    return pl.DataFrame(
        [{"stakes": 1.0, "sheltered": False, "figures": "{}"} | each for each in events], FINDINGS
    )
