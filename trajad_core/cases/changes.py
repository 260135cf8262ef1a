"""What a search changes in a ledger: which cases are new, raised, changed or withdrawn, and why.

A search speaks for one period. Its findings take the place of those that the ledger holds there, the ships
concerned have their findings joined again, and each episode goes to the case that it continues.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import polars as pl

from trajad_core.cases.finding import CASES, MOMENTS, STOPS, join_cases
from trajad_core.cases.listing import CALLED_NORMAL, MUTED, WITHDRAWN, AnalystsWord, with_word
from trajad_core.cases.routine import MOVEMENTS, ODD_TRACK
from trajad_core.cases.signs import FINDINGS
from trajad_core.events.crowds import SAME_SPOT_S
from trajad_core.events.rules import RULES
from trajad_core.ranking import GRAVER_BY, PRESSING_PRIORITY
from trajad_core.words import in_a_sentence, ship_label
from trajad_core.yardsticks import BRIEF_S

# A case as a ledger holds it.
RECORDS = pl.Schema(
    {
        **CASES,
        "withdrawn": pl.String(),  # why; null while it stands
        "is_found": pl.Boolean(),  # if not, its findings are those that it last had
        "model_id": pl.String(),  # that flagged its odd tracks
        # What it has been listed for: see `grounds_of`. Null if it never was.
        "listed_grounds": pl.List(pl.String),
        "listed_priority": pl.Float64(),
        "is_raised": pl.Boolean(),  # since it was listed
        "was_alerted": pl.Boolean(),
        "unseen": pl.Int64(),  # the number of a log entry that nobody has marked as seen
    }
)
Record = dict[str, Any]
NEW, RAISED, CHANGED = "new", "raised", "changed"
UNFOLDING = "still unfolding"
# Why a search was made, as it reads after "after".
FIRST_SEARCH, MORE_REPORTS = "the data was imported", "further reports came"
FEWER_REPORTS, OTHER_SETTINGS = "reports were taken out", "the zones, thresholds or model were changed"
OTHER_SHIPS_WATCHED = "the watch list was changed"

EVER, NEVER = datetime(1800, 1, 1, tzinfo=UTC), datetime(2300, 1, 1, tzinfo=UTC)
REPEATS_WITHIN = timedelta(days=28)
SHIFT = timedelta(minutes=2)  # further reports move a finding of one moment by this much
# Half a manoeuvre often looks odder than the whole: a trawler's first turn is not yet fishing. So in a feed
# only a strong case is listed at once. A weaker one, and any withdrawal, waits until it is well over.
RIPE_AFTER = timedelta(minutes=90)
PROVISIONAL_FOR = timedelta(hours=3)  # after its end, by a feed's clock, a case is still judged again
# A feed's searches overlap, and a slow one may end after a quicker one that has seen later reports.
TOO_FRESH_TO_DENY = timedelta(minutes=10)
WENT_ON = " It went on until "
# The order of an encounter's two ships may differ between searches.
_SHIP = (
    pl.when(pl.col("kind").is_in(MOVEMENTS)).then("mmsi").otherwise(pl.min_horizontal("mmsi", "other_mmsi"))
)
# Routine that is no longer found. It was never listed, and the ledger keeps it only to hold its id.
HAS_LAPSED = ~pl.col("is_found") & pl.col("listed_grounds").is_null()
_IS_OF_AN_AREA = pl.col("mmsi").is_null()


@dataclass(frozen=True, eq=False)
class Update:
    """A search's findings, and what it can speak for."""

    findings: pl.DataFrame
    cause: str
    start: datetime = EVER  # it replaces the findings that touch this period
    end: datetime = NEVER
    kinds: Collection[str] | None = None  # and are of these kinds; None is all
    whole_from: datetime = EVER  # of a finding that reaches beyond these two it saw only a part
    whole_until: datetime = NEVER
    news_from: datetime = EVER  # a case that ended earlier is listed without an alert
    model_id: str | None = None
    clock: datetime | None = None  # of a running feed
    only_adds: bool = False  # a quick look, which knows too little to take anything away
    timed: bool = True


class Change(NamedTuple):
    record: Record
    change: str | None = None  # None for routine, which is kept and not logged
    reason: str = ""
    is_news: bool = False  # it is alerted
    is_seen: bool = True  # if not, it stays marked until someone has seen it


def changes(ledger: pl.DataFrame, update: Update, word: AnalystsWord) -> list[Change]:
    """One for each of the ledger's RECORDS that is no longer as it was, and for each new one."""
    near = ledger.filter(_touches(update.start - REPEATS_WITHIN, update.end + REPEATS_WITHIN))
    held = findings_in(near.filter("is_found"))
    kept, added = _replaced(held, update)

    unfolding = near.filter(set_aside=UNFOLDING)
    both = pl.concat([held.select(FINDINGS.names()), kept.select(FINDINGS.names()), added])
    differing = both.filter(both.is_unique())
    ships = pl.concat([differing["mmsi"], differing["other_mmsi"], unfolding["mmsi"]]).drop_nulls().implode()
    concerns = pl.col("mmsi").is_in(ships) | pl.col("other_mmsi").is_in(ships)
    its_cases = pl.col("case_id").is_in(findings_in(near).filter(concerns)["case_id"].implode())
    if len(crowd := differing.filter("in_crowd")):  # a further ship joins the case of its area
        reach = timedelta(seconds=SAME_SPOT_S)
        first, last = crowd.select(pl.min("start") - reach, pl.max("end") + reach).row(0)
        areas = near.filter(_IS_OF_AN_AREA, _touches(first, last))
        its_cases |= pl.col("case_id").is_in(areas["case_id"].implode())
    before = near.filter(its_cases)
    if before.is_empty() and differing.is_empty():
        return []
    # An unchanged finding of another ship in those cases is among the `added` too.
    again = added.with_row_index("row").join(
        held.filter(its_cases), FINDINGS.names(), "semi", nulls_equal=True
    )
    added = added.filter(concerns | pl.int_range(pl.len()).is_in(again["row"].implode()))
    episodes = join_cases(pl.concat([kept.filter(its_cases).select(FINDINGS.names()), added]), update.timed)

    continued, joined_to = _continued(episodes, before)
    said = with_word(episodes, word).select("watched", "set_aside").rows()
    old = {record["case_id"]: record for record in before.to_dicts()}
    taken, current, result = set(ledger["case_id"]), episodes.to_dicts(), []
    for row, (episode, (watched, set_aside)) in enumerate(zip(current, said, strict=True)):
        was = old.pop(continued.get(row), None)
        episode["case_id"] = was["case_id"] if was else _free_id(episode["case_id"], taken)
        result.append(_change(episode, was, update, watched, set_aside in (MUTED, CALLED_NORMAL)))
    for case_id, was in old.items():
        is_joined = case_id in joined_to
        if was["is_found"] and (is_joined or was["set_aside"] or _is_over(was, update)):
            what = _joined_text(current[joined_to[case_id]], update) if is_joined else "No longer found"
            result.append(_withdrawal(was | {"is_found": False}, was, what, update))
    return [change for change in result if change]


def findings_in(cases: pl.DataFrame) -> pl.DataFrame:
    """A row for each finding, with its case's `case_id` and `model_id`, and whether it `leads` the case."""
    about = cases.select(pl.selectors.by_name("case_id", "model_id", require_all=False), "findings")
    each = about.explode("findings", empty_as_null=False).unnest("findings")
    return each.with_columns(leads=pl.col("case_id").is_first_distinct())


def kind_label(kind: str, is_grave: bool = False) -> str:
    if rule := RULES.get(kind):
        return rule.grave_label if is_grave and rule.grave_label else rule.label
    return kind.replace("_", " ").capitalize()


def case_label(case: Record) -> str:
    """By its leading finding. A flagged trajectory that is no case has a kind, but no findings."""
    return kind_label(case["kinds"][0], bool(case["findings"] and case["findings"][0]["is_grave"]))


def grounds_of(case: Record) -> dict[str, str]:
    """What makes a case graver when it is added, each with its sentence: a ship, a zone, another kind.

    Several rules see the same movement, so one more of those is no further ground. A case of an area has
    none: it is alerted once, and grows.
    """
    grounds: dict[str, str] = {}
    for finding in () if case["findings"][0]["in_crowd"] else case["findings"]:
        if finding["set_aside"] is None:
            says_no_more = finding["kind"] in MOVEMENTS or _follows_from_a_collision(finding, case)
            more = () if says_no_more else (finding["kind"], finding["zone"])
            for ground in filter(None, (finding["mmsi"], finding["other_mmsi"], *more)):
                grounds.setdefault(ground, f"{finding['name'] or finding['mmsi']}: {finding['sentence']}")
    return grounds


def _follows_from_a_collision(finding: Record, case: Record) -> bool:
    """Ships that collide stop short, and then lie together. A later stop may be a grounding."""
    blows = (each for each in case["findings"] if each["kind"] == "close_encounter" and each["is_grave"])
    since_s = [(finding["start"] - blow["start"]).total_seconds() for blow in blows]
    if finding["kind"] == "sudden_stop":
        return any(abs(seconds) <= BRIEF_S for seconds in since_s)
    return finding["kind"] == "rendezvous" and bool(since_s)


def why_graver(case: Record, grounds: Collection[str], priority: float | None) -> str | None:
    """Than when it had these grounds and this priority. None if it is not."""
    if further := [sentence for ground, sentence in grounds_of(case).items() if ground not in grounds]:
        return further[0]
    if priority and case["priority"] >= priority + GRAVER_BY:
        return "Its priority has grown tenfold."
    return None


def _touches(start: datetime, end: datetime) -> pl.Expr:
    return (pl.col("end") >= start) & (pl.col("start") < end)


def _replaced(held: pl.DataFrame, update: Update) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The held findings that stay, and those of the search that are taken in."""
    is_searched = pl.lit(True) if update.kinds is None else pl.col("kind").is_in(list(update.kinds))
    is_cut = (pl.col("start") < update.whole_from) | (pl.col("end") > update.whole_until)
    marks = {"covered": _touches(update.start, update.end) & is_searched, "is_cut": is_cut, "ship": _SHIP}
    held, found = (
        each.with_columns(**marks).with_row_index("row")
        for each in (held, update.findings.select(FINDINGS.names()))
    )
    slack = pl.when("covered").then(SHIFT).otherwise(timedelta(0))
    meeting = held.join(found, "ship", suffix="_now").filter(
        pl.col("start") <= pl.col("end_now") + slack, pl.col("start_now") <= pl.col("end") + slack
    )
    is_same = (pl.col("kind") == pl.col("kind_now")) & pl.col("zone").eq_missing(pl.col("zone_now"))
    # Without its beginning, a stop in traffic looks like loitering. The held finding knows better.
    both_stops = pl.col("kind").is_in(STOPS) & pl.col("kind_now").is_in(STOPS) & pl.col("is_cut_now")
    goes_on = meeting.filter("is_cut", is_same | both_stops)
    same = meeting.filter(is_same, ~pl.col("is_cut"), pl.col("covered") | pl.col("covered_now"))
    if update.only_adds:
        # A stop grows graver as it lasts, so a finding gives way to a longer one of the same.
        grown = same.filter(pl.col("end_now") > pl.col("end"), pl.col("start_now") <= pl.col("start") + SHIFT)
        is_new = ~_among(meeting.filter(is_same)["row_now"]) | _among(grown["row_now"])
        kept = held.filter(~_among(grown["row"])).drop("row")
        return kept, found.filter("covered", is_new).select(FINDINGS.names())

    if update.clock:  # a feed's last hours no longer show the quiet against which a crowd stood out
        still = (
            same.filter("in_crowd")
            .unique("row_now")
            .select("rarity", "why_rare", "stakes", "in_crowd", row="row_now")
        )
        found = found.update(still.with_columns(routine=pl.lit(None, pl.String)), "row", include_nulls=True)
    added = found.filter(pl.col("covered") | _among(same["row_now"]), ~_among(goes_on["row_now"]))
    # A later model does not rewrite history: what an earlier one flagged stays as long as its reports do.
    by_earlier_model = (pl.col("kind") == ODD_TRACK) & pl.col("model_id").ne_missing(update.model_id)
    # A detector names one stretch of a voyage. That a later one is odder says nothing against the first.
    still_flagged = found.filter(kind=ODD_TRACK)["trajectory_id"].implode()
    is_outdone = (pl.col("kind") == ODD_TRACK) & pl.col("trajectory_id").is_in(still_flagged).fill_null(False)
    stays = (
        ~pl.col("covered")
        | pl.col("is_cut")
        | (pl.col("end") > (update.clock - TOO_FRESH_TO_DENY if update.clock else NEVER))
        | ((by_earlier_model | is_outdone) & (update.cause != FEWER_REPORTS))
    )
    until = goes_on.filter(pl.col("end_now") > pl.col("end")).group_by("row").agg(until=pl.max("end_now"))
    first_part = pl.col("sentence").str.split(WENT_ON).list.first()
    longer = pl.format("{}{}{}.", first_part, pl.lit(WENT_ON), pl.col("until").dt.strftime("%H:%M on %-d %b"))
    kept = held.filter(stays, ~_among(same["row"])).join(until, "row", "left")
    kept = kept.with_columns(end=pl.coalesce("until", "end"), sentence=pl.coalesce(longer, "sentence"))
    return kept, added.select(FINDINGS.names())


def _among(rows: pl.Series) -> pl.Expr:
    return pl.col("row").is_in(rows.implode())


def _continued(episodes: pl.DataFrame, before: pl.DataFrame) -> tuple[dict[int, str], dict[str, int]]:
    """The case that each episode's row continues, and the row that any other case has been joined to."""
    episodes = episodes.with_columns(case_id=pl.int_range(pl.len()))
    now = findings_in(episodes).with_columns(ship=_SHIP)
    listed_rows = episodes.filter(pl.col("set_aside").is_null())["case_id"].implode()
    areas = {*before.filter(_IS_OF_AN_AREA)["case_id"], *episodes.filter(_IS_OF_AN_AREA)["case_id"]}
    standing = before.select(
        "case_id", stands=pl.col("withdrawn").is_null(), listed=pl.col("set_aside").is_null()
    )
    then = findings_in(before).with_columns(ship=_SHIP).join(standing, "case_id")
    same_kind = pl.col("kind") == pl.col("kind_now")
    overlap = pl.min_horizontal("end", "end_now") - pl.max_horizontal("start", "start_now")
    # What led a case may come to be told as another kind: a stop as an interrupted passage, for one. That
    # must lead now, or be the same stop beneath something graver.
    is_a_stop = pl.col("kind", "kind_now").is_in((*STOPS, "sudden_stop"))
    retold = pl.col("leads") & (pl.col("leads_now") | pl.all_horizontal(is_a_stop))
    # A listed case comes before routine that has joined it, or it would be withdrawn and alerted anew.
    stays_listed = pl.col("listed") & pl.col("case_id_now").is_in(listed_rows)
    preferred = (
        "stands",
        stays_listed,
        same_kind & pl.col("leads"),
        "listed",
        same_kind,
        "priority",
        overlap,
    )
    pairs = (
        then.join(now, "ship", suffix="_now")
        .filter(overlap >= -SHIFT, same_kind | retold)
        .sort(preferred, descending=True)
    )
    continued: dict[int, str] = {}
    joined_to: dict[str, int] = {}
    given = set()
    for case_id, row, is_same_kind in pairs.select("case_id", "case_id_now", same_kind).iter_rows():
        # A ship's case is filed under an area's, and never becomes it.
        if (case_id in areas) != (row in areas):
            if row in areas:
                joined_to.setdefault(case_id, row)
        elif row not in continued and case_id not in given:
            continued[row] = case_id
            given.add(case_id)
        elif is_same_kind:
            joined_to.setdefault(case_id, row)
    return continued, joined_to


def _free_id(wanted: str, taken: set[str]) -> str:
    """An id never passes to another case, not even that of one which was withdrawn."""
    case_id, number = wanted, 1
    while case_id in taken:
        case_id = f"{wanted}-{(number := number + 1)}"
    taken.add(case_id)
    return case_id


def _change(
    episode: Record, was: Record | None, update: Update, watched: bool, silenced: bool
) -> Change | None:
    if was and was["is_found"] and was["findings"] == episode["findings"] and was["set_aside"] != UNFOLDING:
        return None  # also if it has a repeat by now: what was listed stays as it was listed
    record: Record = (
        dict.fromkeys(RECORDS) | {"was_alerted": False} | (was or {}) | episode | {"is_found": True}
    )
    if not was or _odd_tracks(was) != _odd_tracks(episode):
        record["model_id"] = update.model_id
    is_in_view = bool(was and was["set_aside"] is None)

    if episode["set_aside"] and not watched:
        if was and is_in_view:
            why = f'Set aside as "{episode["set_aside"]}"'
            return _withdrawal(record, was, why, update) if _is_over(was, update) else None
        was_listed = record["listed_grounds"] is not None
        return Change(record | ({"set_aside": WITHDRAWN} if was_listed else {"withdrawn": None}))

    is_listed = is_in_view and record["listed_grounds"] is not None
    if not (is_listed or watched or _is_pressing(episode, update) or _is_over(episode, update)):
        if record["withdrawn"] and record["listed_grounds"] is not None:
            return None  # it stays as it was withdrawn, so each search looks at it again until it is over
        record |= {"set_aside": UNFOLDING, "withdrawn": None}
        return None if record == was else Change(record)
    record |= {"set_aside": None, "withdrawn": None}
    if silenced:
        return Change(record, CHANGED if is_listed else None, f"Changed after {update.cause}.")
    if not is_listed:
        change, reason = NEW, f"Found {'again ' if record['listed_grounds'] else ''}after {update.cause}."
    elif graver := why_graver(episode, record["listed_grounds"], record["listed_priority"]):
        change, reason = RAISED, graver
    else:
        return Change(record, CHANGED, f"Changed after {update.cause}.")
    is_news = max(finding["end"] for finding in episode["findings"]) > update.news_from
    record |= {
        "listed_grounds": list({*(record["listed_grounds"] or ()), *episode["ships"], *grounds_of(episode)}),
        "listed_priority": max(record["listed_priority"] or 0, episode["priority"]),
        "is_raised": change == RAISED,
        "was_alerted": record["was_alerted"] or is_news,
    }
    return Change(record, change, reason, is_news, is_seen=not is_news)


def _joined_text(case: Record, update: Update) -> str:
    """Names the case as a list shows it."""
    whose = ship_label(case["name"], case["mmsi"]) if case["mmsi"] else f"an {in_a_sentence(case['name'])}"
    when = f" from {case['start']:%d %b %H:%M}" * update.timed
    return f"Joined to the case of {whose}, {in_a_sentence(case_label(case))}{when},"


def _withdrawal(record: Record, was: Record, what: str, update: Update) -> Change:
    if was["withdrawn"]:
        return Change(record)
    reason = f"{what} after {update.cause}."
    record = record | {"set_aside": WITHDRAWN, "withdrawn": reason}
    if was["set_aside"]:
        return Change(record)
    if update.cause == OTHER_SHIPS_WATCHED:  # the analyst has just asked for it
        return Change(record, WITHDRAWN, reason)
    return Change(
        record, WITHDRAWN, reason, was["was_alerted"] and update.cause != FIRST_SEARCH, is_seen=False
    )


def _is_pressing(case: Record, update: Update) -> bool:
    """Strong, or over in a moment, as a grounding is: that has no second half to wait for."""
    # The first ship in an interference looks like one that fakes its position, until the next ones come.
    if update.clock and case["kinds"][0] in ("jump", "bad_position", "shared_mmsi"):
        return case["priority"] >= PRESSING_PRIORITY and case["start"] < update.clock - RIPE_AFTER
    moments = (each for each in case["findings"] if each["kind"] in MOMENTS and each["set_aside"] is None)
    return case["priority"] >= PRESSING_PRIORITY or any(moments)


def _is_over(case: Record, update: Update) -> bool:
    return update.clock is None or case["end"] < update.clock - RIPE_AFTER


def _odd_tracks(case: Record) -> list[Record]:
    return [finding for finding in case["findings"] if finding["kind"] == ODD_TRACK]
