"""From a table's cells to rows of known fields and units, screened by the rules that need only one row."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePath

import numpy as np
import polars as pl

from trajad_core.ais import areas
from trajad_core.ais.columns import units, values, vocabulary
from trajad_core.ais.columns.checks import check_one_header, check_one_ship, check_positions, check_times
from trajad_core.ais.columns.layout import Layout
from trajad_core.ais.columns.time_columns import AMBIGUOUS_ZONE, DAY_ZERO, bare_dates
from trajad_core.ais.columns.times import DateOrder, parse_times, to_utc
from trajad_core.ais.formats.table import ARRIVAL, BLANK, FAULT, FAULTS, Batches, Table
from trajad_core.ais.options import UNITS, ImportOptions
from trajad_core.ais.plausible import is_implausible, time_in_a_feed
from trajad_core.ais.senders import BEACON, NOT_A_SHIP, matching
from trajad_core.ais.summary import Reason, Summary
from trajad_core.ais.trajectories import SHIP_COLUMNS, UTC_TIME

_LABELS: dict[str, Callable[[str], str | None]] = {
    "mmsi": values.ship_id,
    "trajectory_id": values.identifier,
    "status": vocabulary.status_of,
    "name": values.ais_text,
    "ship_type": vocabulary.ship_type_of,
    "imo": values.imo_number,
    "destination": values.ais_text,
}
# Beyond these lie AIS's "not available" values. A speed of 102.2 means "or more": in practice a glitch.
_VALID = {
    "sog": (0, 102.15),
    "cog": (0, 359.99),
    "heading": (0, 359.99),
    "length": (0.1, 600),
    "width": (0.1, 130),
    "to_bow": (0.1, 511),
    "draught": (0.05, 40),
}
_SHOWN = ("mmsi", "date", "time", "lat", "lon", "position", "station", "ship_type")  # of a dropped row


@dataclass
class RowReader:
    """Reads one table, counting into `summary`. What dropped rows say of ships goes into `particulars`."""

    table: Table
    layout: Layout
    options: ImportOptions
    date_order: Callable[[str, pl.Series], str]  # given a date that needs it and the cells around it
    summary: Summary
    shown_by_all: Callable[[], dict[str, str]] = dict  # the units that all tables of this layout show
    only_first_digits: Callable[[], bool] = bool  # whether none of those has a ship type code above 9
    particulars: list[pl.DataFrame] = field(default_factory=list)

    def batches(self) -> Iterator[tuple[pl.DataFrame, float]]:
        """Kept rows, each lot with the share of the table read so far."""
        row, held, checked = self.table.first_row, [], False
        for raw, share in self._cells():
            raw, row = raw.with_row_index("trajad row", row), row + raw.height
            if FAULT in raw.columns:
                raw = raw.filter(pl.col(FAULT).ne_missing(BLANK))
            if raw.is_empty():
                continue
            rows = self._fields(raw)
            if not (checked or self.table.standard):
                self._check_first(raw, rows)
                self._settle_units(rows, is_all=share == 1 and not self.table.among_others)
            rows, checked = self._in_our_units(rows), True
            if "winter_time" in rows.columns:
                twice = rows["time"] != rows["winter_time"]
                held.append((raw.filter(twice), rows.filter(twice)))
                raw, rows = raw.filter(~twice.fill_null(False)), rows.filter(~twice.fill_null(False))
            yield self._screened(raw, rows.drop("winter_time", strict=False)), share
        if held:
            raw, rows = (pl.concat(frames, how="diagonal_relaxed") for frames in zip(*held, strict=True))
            yield self._screened(raw, _through_clock_change(rows, str(self.layout.clock.zone))), 1.0

    def samples(self) -> Iterator[pl.DataFrame]:
        """From each batch, rows to judge the units by."""
        for raw, _ in self._cells():
            if raw.height:
                yield units.sample_of(self._fields(raw), self.layout)

    def _cells(self) -> Batches:
        columns = self.layout.columns
        texts = {column for name, column in columns.items() if name in (*_LABELS, "station")}
        texts.update(self.layout.parts.get("mmsi", ()))
        return self.table.batches(self.layout.columns_of(*columns), texts)

    def _fields(self, raw: pl.DataFrame) -> pl.DataFrame:
        columns = self.layout.columns
        if "mmsi" in columns:
            values.check_whole_ids(raw[columns["mmsi"]])
        meanings = {name: meaning for name, meaning in _LABELS.items() if name in columns}
        if "ship_type" in columns and self._are_first_digits(raw[columns["ship_type"]]):
            meanings["ship_type"] = vocabulary.ship_type_of_first_digit
        fields = {name: values.labels(raw[columns[name]], meaning) for name, meaning in meanings.items()}
        for other_id in self.layout.parts.get("mmsi", ()):
            fields["mmsi"] = self._with_other_id(fields["mmsi"], raw[other_id])
        if self.layout.ship_in_segment:
            fields["mmsi"] = values.labels(fields["mmsi"], values.ship_of_segment)
        if "mmsi" not in fields:
            fields["mmsi"] = pl.repeat(
                _ship_named_by(self.table), raw.height, dtype=pl.Categorical, eager=True
            )
        for name in ("lat", "lon", *_VALID):
            if name in columns:
                cells = raw[columns[name]]
                for further in (raw[column] for column in self.layout.parts.get(name, ())):
                    if name in ("length", "width"):  # from the aerial to one side, and to the other
                        cells = values.numbers(cells) + values.numbers(further)
                    else:  # N or S, E or W
                        cells = cells.cast(pl.String).str.strip_chars(" -") + further.cast(pl.String)
                fields[name] = values.numbers(cells, position=name in ("lat", "lon"))
        if "position" in columns:
            from trajad_core.ais.formats.geometry import point_coordinates

            fields["lon"], fields["lat"] = point_coordinates(raw[columns["position"]])
        elif not self.layout.has_positions:
            fields["lon"] = fields["lat"] = pl.repeat(None, raw.height, dtype=pl.Float64, eager=True)
        if "time" in columns:
            cells = time_cells(raw, self.layout)
            order: DateOrder = lambda text: self.date_order(text, cells)  # noqa: E731
            times, zone = parse_times(cells, order, self.layout.units.get("time")), self.layout.clock.zone
            fields["time"] = to_utc(times, zone, "earliest")
            if zone not in (None, "UTC"):
                fields["winter_time"] = to_utc(times, zone, "latest")
        if ARRIVAL in raw.columns:
            arrival = pl.lit((raw[ARRIVAL].cast(pl.Int64) * 1000).cast(UTC_TIME))
            for name in fields.keys() & {"time", "winter_time"}:
                fields[name] = pl.select(time_in_a_feed(pl.lit(fields[name]), arrival)).to_series()
        return pl.DataFrame(fields)

    def _are_first_digits(self, types: pl.Series) -> bool:
        """Whether 6 is a passenger ship (60 to 69) here, and not a cable layer. Messages give whole codes."""
        if self.table.standard or "station" in self.layout.columns:
            return False
        codes = vocabulary.codes_in(types.unique().cast(pl.String))
        if not (0 < max(codes, default=0) < 10 and self.only_first_digits()):
            return False
        self.summary.note(
            f'Column "{types.name}" has no code above 9, so each was read as the first digit of a ship type.'
        )
        return True

    def _with_other_id(self, mmsi: pl.Series, other: pl.Series) -> pl.Series:
        """Ships whose MMSI is 0 or blank must not become one ship, where another column tells them apart."""
        lacking = (mmsi == "0").fill_null(True)
        if (
            not lacking.any()
            or not (other := values.labels(other, values.nonzero_id)).filter(lacking).count()
        ):
            return mmsi
        self.summary.note(f'Where the MMSI is 0 or blank, column "{other.name}" tells the ship.')
        ids = pl.DataFrame({"given": mmsi, "other": other, "lacking": lacking}).cast(
            {pl.Categorical: pl.String}
        )
        # A ship that gives its MMSI in other rows stays one ship.
        known = pl.col("given").filter(~pl.col("lacking"))
        own = pl.when(known.n_unique() == 1).then(known.first()).over("other")
        found = pl.when("lacking", pl.col("other").is_not_null()).then(pl.coalesce(own, "other"))
        return ids.select(found.otherwise("given").cast(pl.Categorical).alias(mmsi.name)).to_series()

    def _check_first(self, raw: pl.DataFrame, rows: pl.DataFrame) -> None:
        layout, name = self.layout, self.table.name
        check_positions(rows.head(units.SAMPLE_ROWS), layout, name)
        if "time" in rows.columns:
            check_times(time_cells(raw, layout), rows["time"], layout, name)
        if "mmsi" not in layout.columns:
            if "mmsi" not in self.options.mapping:
                check_one_ship(rows, self.table, layout)
            self.summary.note("A file with no ship id was read as one ship, named after the file.")

    def _settle_units(self, rows: pl.DataFrame, is_all: bool) -> None:
        """From the table's first rows or, where these are too few, from all tables like it."""
        layout = self.layout
        found = {name: unit for name, unit in units.shown_by_size(rows).items() if name not in layout.units}
        if fields := units.in_doubt(layout, self.options):
            shown = units.shown_by_positions(units.sample_of(rows, layout), layout, fields)
            found |= shown.units if shown.sure or is_all else self.shown_by_all()
        for name, unit in found.items():
            column = layout.columns[name]
            if unit == units.NO_UNIT:
                self.summary.note(
                    f'Column "{column}" fits the ships\' positions in no known unit, so its values were '
                    "worked out from the positions."
                )
            elif unit != layout.units.get(name, next(iter(UNITS[name]))):
                self.summary.note(f'Column "{column}" was read in {unit}, as its values show.')
        layout.units |= found

    def _in_our_units(self, rows: pl.DataFrame) -> pl.DataFrame:
        measures = (name for name in ("lat", "lon", *_VALID) if name in rows.columns)
        return rows.with_columns(_measure(rows[name], self.layout) for name in measures)

    def _screened(self, raw: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        rules = self._rules(raw, rows)
        if (has_none := self._has_no_position(rows)).any():
            rows = rows.with_columns(pl.when(~has_none).then(pl.col("lat", "lon")))
            for reason in rules.keys() & {Reason.NO_POSITION, Reason.OUTSIDE_AREA}:
                rules[reason] &= ~pl.lit(has_none)
        bad = rows.select(pl.any_horizontal(rules.values()).fill_null(False)).to_series()
        self.summary.rows_read += rows.height
        if not bad.any():
            return rows
        fault = pl.coalesce(
            pl.when(rule).then(pl.lit(reason.value, FAULTS)) for reason, rule in rules.items()
        )
        reasons = rows.select(fault).to_series().filter(bad)
        self._count(raw.filter(bad), reasons)
        told = [name for name in SHIP_COLUMNS if name in rows.columns]
        if told:
            trusted = ~reasons.is_in([Reason.MALFORMED.value, Reason.CUT_OFF.value])
            self.particulars.append(hourly_particulars(rows.filter(bad).filter(trusted), told))
        return rows.filter(~bad)

    def _has_no_position(self, rows: pl.DataFrame) -> pl.Series:
        """Rows in which a ship says so. They show GNSS interference, so it is cleaning that drops them."""
        lat, lon = rows["lat"], rows["lon"]
        has_none = ((lat == 91) | (lon == 181) | ((lat == 0) & (lon == 0))).fill_null(False)
        if not self.options.area:  # which would keep the static messages of all the world
            has_none |= lat.is_null() & lon.is_null()
        is_timed = rows["time"].is_not_null() if "time" in rows.columns else False
        return has_none & is_timed & self.layout.has_positions

    def _rules(self, raw: pl.DataFrame, rows: pl.DataFrame) -> dict[Reason, pl.Expr]:
        """Each reason to drop a row. The first that applies is the one counted."""
        lat, lon, options = pl.col("lat"), pl.col("lon"), self.options
        rules: dict[Reason, pl.Expr] = {}
        if FAULT in raw.columns:
            rules |= {
                Reason(fault): pl.lit(raw[FAULT] == fault) for fault in raw[FAULT].drop_nulls().unique()
            }
        ids = rows["mmsi"].unique()
        others, beacons = matching(ids, NOT_A_SHIP), matching(ids, BEACON)
        # Without a status, cleaning tells a test from a call by how long it goes on.
        is_distress = pl.col("mmsi").is_in(beacons) & ("time" in rows.columns)
        if "status" in rows.columns:
            is_distress &= pl.col("status").eq_missing(vocabulary.BEACON_ACTIVE)
            if beacons and len(unplaced := rows.filter(is_distress, self._has_no_position(rows))):
                self.summary.note(f"Distress beacon {unplaced['mmsi'][0]} was active without a position.")
        rules[Reason.NOT_A_SHIP] = pl.col("mmsi").is_in(others + beacons) | rules.get(
            Reason.NOT_A_SHIP, False
        )
        if station := self.layout.columns.get("station"):
            rules[Reason.NOT_A_SHIP] |= pl.lit(
                values.labels(raw[station], vocabulary.other_station).is_not_null()
            )
        rules[Reason.NOT_A_SHIP] &= ~is_distress
        rules[Reason.NO_SHIP] = pl.col("mmsi").is_null()
        # 0°N 0°E is where a receiver without a fix puts itself.
        placed = (lat.abs() <= 90) & (lon.abs() <= 180) & ((lat != 0) | (lon != 0))
        rules[Reason.NO_POSITION] = ~placed.fill_null(False)
        if "time" in rows.columns:
            rules[Reason.NO_TIME] = pl.col("time").is_null()
            rules[Reason.IMPLAUSIBLE_TIME] = is_implausible(pl.col("time"), options)
        if options.area:
            within = areas.inside(options.area, rows["lat"].to_numpy(), rows["lon"].to_numpy())
            rules[Reason.OUTSIDE_AREA] = pl.lit(pl.Series(~within))
        start, end = options.period
        if (start or end) and "time" in rows.columns:
            time = pl.col("time")
            rules[Reason.OUTSIDE_PERIOD] = ~time.is_between(start or time, end or time)
        if options.ship_types and "ship_type" in rows.columns:  # rows with no type wait for their ship's
            rules[Reason.OTHER_TYPE] = ~pl.col("ship_type").is_in(options.ship_types) & ~is_distress
        return rules

    def _count(self, raw: pl.DataFrame, reasons: pl.Series) -> None:
        check_one_header(raw, self.layout, self.table.name)
        raw = raw.with_columns(reasons.alias(FAULT))
        shown = {name: pl.col(column) for name, column in self.layout.columns.items() if name in _SHOWN}
        place = {"file": pl.lit(self.table.name), "row": pl.col("trajad row")}
        for (reason,), group in raw.group_by(FAULT, maintain_order=True):
            self.summary.drop(str(reason), group.select(**place, **shown))


def _measure(value: pl.Series, layout: Layout) -> pl.Series:
    """A field's numbers in our unit, null where they mean "not available"."""
    name, unit = value.name, layout.units.get(value.name, "")

    def replaced(odd: pl.Series, instead: pl.Expr | None = None) -> pl.Series:
        if not odd.any():
            return value
        return value.to_frame().select(pl.when(odd).then(instead).otherwise(name).alias(name)).to_series()

    if unit == units.NO_UNIT:
        value = value.clear(len(value))
    if (factor := UNITS[name].get(unit, 1.0)) != 1:
        value = replaced(value == 511) if name == "heading" else value  # "not available" in tenths too
        value = (value * factor).round(7 if name in ("lat", "lon") else 2)
    if name in ("sog", "cog") and layout.wrapped_negatives and factor == 1:
        value = replaced(value < 0, (pl.first() + (409.6 if name == "cog" else 102.4)).round(1))
    elif name == "cog":
        value = replaced((value >= -180) & (value < 0), pl.first() + 360)
    if name == "lon":  # some files count 0 to 360, but 181 is "not available"
        value = replaced((value > 180) & (value <= 360) & (value != 181), (pl.first() - 360).round(10))
    if name == "sog":  # "not available" in long-range messages, and faster than any ship
        value = replaced(value == 63)
    if name in _VALID:
        value = replaced((value < _VALID[name][0]) | (value > _VALID[name][1])).cast(pl.Float32)
    return value


def _ship_named_by(table: Table) -> str:
    """For a file without ids: the MMSI in its name or its folder's, or else the name itself."""
    if partition := re.search(r"(?i)\b(?:mmsi|vessel_id)=([^/]+)/", table.name):
        return partition[1]
    if len(ids := set(re.findall(r"(?<![^\W_])[2-7]\d{8}(?![^\W_])", table.name))) == 1:
        return ids.pop()
    name = table.name if table.among_others else PurePath(table.name).name
    return re.sub(r"(\.[A-Za-z]\w{1,6})?(\.(gz|zst|bz2|xz))?$", "", name, count=1)


def time_cells(raw: pl.DataFrame, layout: Layout) -> pl.Series:
    """The time column, with the date before it and AM or PM after it, if those have columns of their own."""
    clock, time = layout.clock, raw[layout.columns["time"]]
    if clock.origin_s:
        return values.numbers(time) + clock.origin_s / UNITS["time"][layout.units["time"]]
    time = _dated(raw, layout)
    if clock.half_day:
        time = time.cast(pl.String) + " " + raw[clock.half_day].cast(pl.String).str.strip_chars()
    return time.cast(pl.String).str.replace(AMBIGUOUS_ZONE, "") if clock.ambiguous_zone else time


def _dated(raw: pl.DataFrame, layout: Layout) -> pl.Series:
    time = raw[layout.columns["time"]]
    if parts := layout.parts.get("time"):
        whole = [pl.lit(values.numbers(raw[column]).cast(pl.Int64, strict=False)) for column in parts]
        digits = [number.cast(pl.String).str.zfill(2) for number in whole]
        return pl.select(pl.format("{}-{}-{} {}:{}" + ":{}" * (len(parts) - 5), *digits)).to_series()
    if "date" not in layout.columns:
        return time
    date = bare_dates(raw[layout.columns["date"]].cast(pl.String).str.strip_chars())
    clock = time.cast(pl.String).str.strip_chars().str.replace(DAY_ZERO, "")
    lost_zeros = clock.str.contains(r"^\d{5,6}$").any()  # 000509 as a number is 509
    return date + " " + (clock.str.zfill(6) if lost_zeros else clock)


def hourly_particulars(rows: pl.DataFrame, told: list[str]) -> pl.DataFrame:
    """When in each hour a ship first gave each set of particulars: all that is needed of dropped rows."""
    time = pl.col("time") if "time" in rows.columns else pl.lit(None, UTC_TIME)
    rows = rows.select("mmsi", *told, time=time.fill_null(pl.lit(0).cast(UTC_TIME))).drop_nulls("mmsi")
    rows = rows.filter(pl.any_horizontal(pl.col(told).is_not_null()))
    hour = pl.col("time").dt.truncate("1h").alias("hour")
    return rows.group_by("mmsi", *told, hour).agg(pl.col("time").min()).drop("hour")


def _through_clock_change(rows: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Rows from the hour that comes twice in autumn: only their order shows when the clock went back."""
    rows = rows.with_columns(night=pl.col("time").dt.date())
    step_min = pl.col("time").diff().dt.total_seconds() / 60
    newest_first = np.sign(rows.select(step_min.over("mmsi", "night").sign().sum()).item() or 1) < 0
    went_back = (step_min > 0 if newest_first else step_min < 0).fill_null(False)
    # In a file ordered by time it goes back once for all, also for ships heard in only one of the hours.
    in_time_order = rows.select(went_back.sum().over("night").max()).item() == 1
    passed = (went_back.cum_sum() > 0).over("night" if in_time_order else ["mmsi", "night"])
    winter = ~passed if newest_first else passed
    if not in_time_order:
        # A ship heard in only one of the hours sails on into the hour after it, or out of the one before.
        minute = pl.col("time").dt.convert_time_zone(zone).dt.minute()
        sails_on = (minute.min() > 59 - minute.max()).over("mmsi", "night")
        winter = pl.when(went_back.any().over("mmsi", "night")).then(winter).otherwise(sails_on)
    return rows.with_columns(time=pl.when(winter).then("winter_time").otherwise("time")).drop(
        "winter_time", "night"
    )
