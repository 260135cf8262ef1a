"""What a study hands over: whether the paper's four conclusions hold, a setting to use, and CSV tables."""

import io
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import mean

import numpy as np
import polars as pl

from trajad_core import geo
from trajad_core.ais.trajectories import Trajectories
from trajad_core.calibration.thresholds import REVIEW_SHARE
from trajad_core.detectors import catalogue
from trajad_core.model.settings import Settings
from trajad_core.study import cell
from trajad_core.study.cell import HELD_OUT, MEASURES, OWN, PAPER_WAY, REVIEWED_SHARE, Measure
from trajad_core.study.results import Entry, StudyResults
from trajad_core.tables import table_bytes, write_table

SWING_NM = 0.5  # a ship that stays this near its first fix is at anchor or at a mooring


def is_anchored(trajectories: Trajectories) -> np.ndarray:
    starts, lat, lon = trajectories.offsets[:-1], trajectories.lat, trajectories.lon
    first = starts[trajectories.owner]
    away_nm = np.hypot(*geo.offset_nm(lat[first], lon[first], lat, lon))
    return np.maximum.reduceat(away_nm, starts) < SWING_NM


HOLDS, TIES, PARTLY, FAILS, UNTESTED = "Holds", "Ties", "Partly", "Does not hold", "Cannot be tested"
TIED_SHARE = 0.02  # about the sampling error of a share of some hundred manoeuvres
ANCHORED_CLAIM = "Recurrent networks are misled by anchored ships"


@dataclass(frozen=True)
class Conclusion:
    claim: str
    measure: Measure
    verdict: str
    evidence: str


def conclusions(results: StudyResults) -> list[Conclusion]:
    def in_2d(entry: Entry) -> bool:
        encoding = entry.settings.encoding
        return encoding.representation == "simp" and encoding.dpd in ("regular", "regular-n")

    def in_4d(entry: Entry) -> bool:
        return entry.settings.encoding.uses_sigma

    return [
        *(_best_of(results, "In 2D, SIMP on a regular grid is best", 2, in_2d, m) for m in MEASURES),
        *(_best_of(results, "In 4D, GAUSS or PROB is best", 4, in_4d, m) for m in MEASURES),
        *(_auto_encoder(results, measure) for measure in MEASURES),
        *(_anchored(results, way) for way in (PAPER_WAY, HELD_OUT)),
    ]


def _contest(claim: str, measure: Measure, claimed: dict[str, float], rivals: dict[str, float]) -> Conclusion:
    """The best of the claimed against the best of the rest."""
    if not claimed or not rivals:
        return Conclusion(claim, measure, UNTESTED, "This data gives no such figure")
    best = max if measure.is_share else min
    ours, theirs = best(claimed, key=claimed.__getitem__), best(rivals, key=rivals.__getitem__)
    lead = (claimed[ours] - rivals[theirs]) * (1 if measure.is_share else -1)
    verdict = TIES if abs(lead) <= TIED_SHARE * measure.is_share else HOLDS if lead > 0 else FAILS
    evidence = f"{measure.text(claimed[ours])} against {measure.text(rivals[theirs])} for {theirs}"
    return Conclusion(claim, measure, verdict, evidence)


def _best_of(
    results: StudyResults, claim: str, dims: int, is_claimed: Callable[[Entry], bool], measure: Measure
) -> Conclusion:
    sides: dict[bool, dict[str, float]] = {True: {}, False: {}}
    for entry in (e for table in results.selection_tables if table.dims == dims for e in table.entries):
        if (value := entry.value(measure)) is not None:
            name = f"{entry.row} on {entry.column}, K={entry.settings.encoding.k}"
            sides[is_claimed(entry)][name] = value
    return _contest(claim, measure, sides[True], sides[False])


def _auto_encoder(results: StudyResults, measure: Measure) -> Conclusion:
    """By each of the paper's detectors' mean over the columns of tables 6 and 7."""
    values: dict[str, list[float]] = {}
    for entry in (entry for table in results.comparison_tables for entry in table.entries):
        if entry.settings.detectors[0] not in cell.OWN and (value := entry.value(measure)) is not None:
            values.setdefault(entry.row, []).append(value)
    means = {row: mean(each) for row, each in values.items()}
    claimed = {row: means.pop(row) for row in [catalogue.title("ae")] if row in means}
    found = _contest("The auto-encoder is the best detector", measure, claimed, means)
    return found if found.verdict == UNTESTED else replace(found, evidence=f"On average {found.evidence}")


def _anchored(results: StudyResults, way: Measure) -> Conclusion:
    """Judged on the network with the fewest false positives, as the paper judges it.

    It holds if most of those are at anchor, and partly if ships at anchor are flagged more often than others.
    """
    anchored, best = is_anchored(results.trajectories), results.best_network(way)
    if best is None or not 0 < anchored.sum() < len(anchored):
        return Conclusion(ANCHORED_CLAIM, way, UNTESTED, "This needs ships at anchor and ships under way")
    flagged = results.false_positives(best, way)
    misled = int(np.sum(anchored[flagged]))
    more_often = misled / anchored.sum() > (len(flagged) - misled) / (~anchored).sum()
    verdict = HOLDS if misled > len(flagged) / 2 else PARTLY if more_often else FAILS
    evidence = (
        f"The best, {best.title}, flags {misled} of {anchored.sum()} at anchor "
        f"and {len(flagged) - misled} of {(~anchored).sum()} others"
    )
    return Conclusion(ANCHORED_CLAIM, way, verdict, evidence)


# What a study hands over: the setting that it recommends, and its tables as CSV.

# The one setting that the study recommends, and why.

NEAR_CHANCE = 2 * REVIEWED_SHARE  # of the manoeuvres caught


@dataclass(frozen=True)
class Advice:
    settings: Settings
    why: str


def recommend(results: StudyResults, paper_only: bool = False) -> Advice:
    """Of the finalists with a usable threshold, the one that catches most manoeuvres.

    The paper's detectors start at the threshold that flags every random track, so one that then floods the
    analyst is passed over. Ours start at a share of the traffic.
    """
    total, outcomes = len(results.trajectories), results.outcomes

    def alarms(cell: Settings) -> int:
        return outcomes[cell].false_positives_held_out or 0

    def is_own(cell: Settings) -> bool:
        return cell.detectors[0] in OWN

    ranked = [cell for cell in results.finalists if not (paper_only and is_own(cell))]
    usable = [cell for cell in ranked if is_own(cell) or alarms(cell) <= REVIEWED_SHARE * total]
    best, *others = usable or [min(ranked, key=alarms)]

    random = (
        f"Set to flag every random track, it flags {alarms(best)} of {total:,} real trajectories, held out."
    )
    if is_own(best):
        random = f"{random} On the map it starts at the oddest {REVIEW_SHARE:.0%}."
    if (caught := outcomes[best].manoeuvres_caught) is None:
        return Advice(best, f"No manoeuvre fits into this data, so false positives alone decide. {random}")
    why = f"Catches {caught:.0%} of simulated manoeuvres while flagging {REVIEWED_SHARE:.0%} of the traffic."
    if caught <= NEAR_CHANCE:
        why += " That is little better than chance."
    why += f" {random}"  # before any rival is named, which "it" would then seem to mean
    if others:
        why += f" The next best, {others[0].title}, catches {outcomes[others[0]].manoeuvres_caught:.0%}."
    if best != ranked[0]:
        why += (
            f" {ranked[0].title} catches {outcomes[ranked[0]].manoeuvres_caught:.0%}, but its own threshold "
            f"flags {alarms(ranked[0])} real trajectories."
        )
    return Advice(best, why)


# A study as CSV tables.


def frames(results: StudyResults) -> dict[str, pl.DataFrame]:
    """By file name."""
    advice = recommend(results)
    verdicts = [asdict(each) | {"measure": each.measure.title} for each in conclusions(results)]
    return {
        **{f"table_{table.number}.csv": table.frame() for table in results.tables},
        "ranking.csv": results.frame(results.finalists),
        "recommendation.csv": results.frame([advice.settings]).with_columns(
            why=pl.lit(advice.why), scope=pl.lit(results.scope)
        ),
        "conclusions.csv": pl.DataFrame(verdicts),
        "cells.csv": results.frame(list(results.outcomes)),
    }


def write(results: StudyResults, folder: Path) -> list[str]:
    """Returns the files' names."""
    tables = frames(results)
    for name, frame in tables.items():
        write_table(frame, folder / name)
    return list(tables)


def zipped(results: StudyResults) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, frame in frames(results).items():
            archive.writestr(name, table_bytes(frame, "csv"))
    return content.getvalue()
