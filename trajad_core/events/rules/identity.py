"""An MMSI gives another name or IMO number than it did before."""

from typing import Any

import numpy as np
import polars as pl

from trajad_core.ais.senders import UNSET, is_imo
from trajad_core.events.rule import Measure, Need, Rule, Scene, giving
from trajad_core.motion.fixes import Stretches
from trajad_core.units import HOUR_S
from trajad_core.waters.record import identities_of, merged_identities
from trajad_core.yardsticks import CONTACT_S

NAME_LETTERS = 20  # an AIS message holds no more, and some feeds cut a name sooner
SHORTEST_CUT = 10
FIELDS = {"name": "name", "imo": "IMO number"}


def follow(scene: Scene) -> pl.DataFrame:
    fixes, own = scene.fixes, ("mmsi", "field")
    known = scene.waters.learnt("identities").filter(pl.col("mmsi").is_in(fixes.mmsi_of_ships.implode()))
    given = merged_identities(pl.concat([known, identities_of(scene)]))
    given = given.filter(
        ~pl.col("mmsi").str.contains(UNSET), (pl.col("field") != "imo") | is_imo(pl.col("value"))
    )
    letters = pl.col("value").str.to_uppercase().str.replace_all(r"[\W_]", "")
    given = given.with_columns(letters=letters.str.head(NAME_LETTERS))
    given = given.filter(pl.col("letters").str.contains("[^0]"), pl.len().over(own) > 1)
    # A value that was soon given up again, or is the only one given so briefly, came from a bad message.
    lasted = pl.col("last_s") - pl.col("first_s") >= CONTACT_S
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

    field = pl.col("field")
    label = field.replace_strict(FIELDS)
    events = changed.group_by("mmsi", "first_s", maintain_order=True).agg(
        changes=pl.format('the {} "{}" instead of "{}"', label, "value", "old").str.join(", and "),
        new_name=(field == "name").any(),
        new_imo=(field == "imo").any(),
        changed_back=(pl.col("old_until_s") > pl.col("first_s")).any(),
        size=pl.len(),
    )
    # A change without a report here happened in other traffic than this.
    at = np.flatnonzero(np.isin(fixes.time_s, events["first_s"])) if len(events) else np.zeros(0, int)
    reports = fixes.spans(Stretches(at, at)).unique(["mmsi", "start_s"], keep="first")
    return reports.join(events, left_on=["mmsi", "start_s"], right_on=["mmsi", "first_s"])


def wording(change: Any) -> str:
    again = " It gave the earlier one again afterwards." if change.changed_back else ""
    return f"Began to give {change.changes}.{again}"


RULE = Rule(
    kind="identity",
    label="New identity",
    colour=(95, 110, 130),
    meaning="An MMSI gives another name or IMO number than before.",
    look_back_s=12 * HOUR_S,  # for the earlier name, until the record has it
    figures=("new_name", "new_imo", "changed_back"),
    measures={"identity": Measure("particulars that changed")},
    wording=wording,
    needs=lambda scene: [Need(giving(scene, *FIELDS), "It takes a name or an IMO number.")],
    follow=follow,
)
