"""An MMSI gives another name or IMO number than it did before."""

import numpy as np
import polars as pl

from trajad_core.events.kinds import Event, RuleOff
from trajad_core.events.scene import Scene

NAME_LETTERS = 20  # an AIS message holds no more, and some feeds cut a name sooner
SHORTEST_CUT = 10
GARBLED_S = (
    15 * 60
)  # particulars are sent every six minutes, so one bad message stands about this long at most
FIELDS = {"name": ("name", 0.7), "imo": ("IMO number", 1.2)}  # a hull keeps its IMO number for life


def find(scene: Scene) -> list[Event]:
    if not FIELDS.keys() & set(scene.traffic.reports.columns):
        raise RuleOff("The data has no names or IMO numbers.")
    fixes, own = scene.fixes, ("mmsi", "field")
    letters = pl.col("value").str.to_uppercase().str.replace_all(r"[\W_]", "")
    given = scene.learnt("identities").with_columns(letters=letters.str.head(NAME_LETTERS))
    given = given.filter(pl.col("letters").str.contains("[^0]"), pl.len().over(own) > 1)
    # A value that was soon given up again, or is the only one given so briefly, came from a bad message.
    lasted = pl.col("last_s") - pl.col("first_s") >= GARBLED_S
    at_an_end = (pl.col("last_s") == pl.max("last_s").over(own)) | (
        pl.col("first_s") == pl.min("first_s").over(own)
    )
    given = given.filter(lasted | (at_an_end & (pl.col("last_s") > pl.col("first_s")))).sort(*own, "first_s")
    now, before = pl.col("letters"), pl.col("letters").shift().over(own)
    cut_short = (now.str.starts_with(before) | before.str.starts_with(now)) & (
        pl.min_horizontal(pl.col("value").str.len_chars(), pl.col("old").str.len_chars()) >= SHORTEST_CUT
    )
    changed = given.with_columns(
        old=pl.col("value").shift().over(own), old_until_s=pl.col("last_s").shift().over(own)
    )
    changed = changed.filter(
        now.is_first_distinct().over(own), before.is_not_null(), ~(cut_short & (pl.col("field") == "name"))
    )

    events = []
    ship_of = {mmsi: ship for ship, mmsi in enumerate(fixes.mmsi_of_ships)} if len(changed) else {}
    for (mmsi, first_s), its in changed.group_by("mmsi", "first_s", maintain_order=True):
        first, end = np.searchsorted(fixes.ship, [ship_of.get(mmsi, -2), ship_of.get(mmsi, -2) + 1])
        if not len(at := first + np.flatnonzero(fixes.time_s[first:end] == first_s)):
            continue  # it changed in other traffic than this
        changes = (
            f'the {FIELDS[field][0]} "{value}" instead of "{old}"'
            for field, value, old in its["field", "value", "old"].rows()
        )
        sentence = f"Began to give {', and '.join(changes)}."
        if (its["old_until_s"] > first_s).any():
            sentence += " It gave the earlier one again afterwards."
        rarity = max(FIELDS[field][1] for field in its["field"])
        events.append(Event(fixes.row[at[0]], first_s, first_s, sentence, rarity=rarity))
    return events
