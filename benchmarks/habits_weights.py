"""Learns the weights of Local habits: python -m benchmarks.habits_weights FILE...

Each file is one water. The network learns to tell its trajectories from copies with a random change of pace,
of line or of helm. It never sees the simulator's named manoeuvres, which are for measuring.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import torch
from numpy.random import Generator
from safetensors.numpy import save_file
from torch.nn.functional import pad, softplus

from benchmarks import quality
from benchmarks.measuring import print_table
from trajad_core import geo, ragged
from trajad_core.ais.loading import load
from trajad_core.ais.trajectories import FIX_ARRAYS, Trajectories
from trajad_core.calibration.manoeuvres.kinds import Alter, Voyage
from trajad_core.calibration.manoeuvres.planting import plant_with
from trajad_core.detectors.contract import UNFINISHED
from trajad_core.detectors.fixes import durations_s, rounded, thinned
from trajad_core.detectors.habits import network
from trajad_core.detectors.habits.cues import Comparison
from trajad_core.detectors.habits.detector import observed_sample
from trajad_core.detectors.habits.motion import Resolution
from trajad_core.detectors.habits.runs import Runs
from trajad_core.detectors.habits.witnesses import Atlas
from trajad_core.model.settings import Settings

KNOWN_SHARES = (1.0, 0.7, 0.6, 0.5, 0.25, 0.06)  # of a water's ships, in the atlas of each round
PROBES_PER_DRAW = 2_000  # so each water teaches about as much
MOST_PROBES = 200  # of one trajectory
UNITS, SHARED_UNITS = 40, 8
SHIFT, DECAY = 0.2, 0.1  # both keep it from leaning on the quirks of a few waters
EPOCHS, BATCH = 6, 96
FALSE_ALARM_COST = 3.0  # against a miss
TRULY_ODD = 0.1  # a real trajectory stops pulling on the weights once its odds of being odd pass 1 over this


def _between(rng: Generator, low: float, high: float) -> float:
    """Evenly spread in proportion, so that small changes are as common as large ones."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _stretch(voyage: Voyage, rng: Generator, least: float, most: float) -> tuple[int, int]:
    share = _between(rng, least, most)
    start = rng.uniform(0.07, 0.93 - share)
    first = voyage.at_share(start)
    return first, max(voyage.at_share(start + share), first + 1)


def _profile(phase: np.ndarray, rng: Generator, heights: np.ndarray) -> np.ndarray:
    """From 0 through `heights` to 0, in straight lines or in curves."""
    knots = np.cumsum(np.r_[0, rng.uniform(0.5, 1.5, len(heights) + 1)])
    if len(heights) == 1 and rng.random() < 0.6:
        ramp = _between(rng, 0.04, 0.4)
        knots, heights = np.array([0, ramp, 1 - ramp, 1]), np.repeat(heights, 2)
    place = np.interp(phase, knots / knots[-1], np.arange(len(knots)))
    if rng.random() < 0.5:
        place -= np.sin(2 * np.pi * place) / (2 * np.pi)
    return np.interp(place, np.arange(len(knots)), np.r_[0, heights, 0])


def unchanged(voyage: Voyage, rng: Generator) -> Voyage:
    return voyage


def _repaced(voyage: Voyage, rng: Generator, pace: float) -> Voyage:
    if rng.random() < 0.15:
        return voyage.paced(np.array(np.clip(pace**1.5, 0.35, 2.5))).marked(0, -1)
    first, last = _stretch(voyage, rng, 0.1, 0.5)
    heights = np.ones(1) if rng.random() < 0.7 else rng.permutation(np.linspace(0, 1.2, rng.integers(3, 9)))
    change = _profile(voyage.phase(first, last), rng, heights * np.log(pace))
    return voyage.paced(np.exp(change[1:])).marked(first, last)


def slower(voyage: Voyage, rng: Generator) -> Voyage:
    return _repaced(voyage, rng, rng.uniform(0.2, 0.7))


def faster(voyage: Voyage, rng: Generator) -> Voyage:
    return _repaced(voyage, rng, rng.uniform(1.35, 2.1))


def _halted_at(voyage: Voyage, at: int, rng: Generator) -> Voyage:
    elapsed_s = np.linspace(0, _between(rng, 300, 7000), 31)[1:]
    setting = np.exp(1j * (rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, _between(rng, 0.05, 2), 30))))
    away_nm = np.cumsum(setting) * _between(rng, 0.03, 2.5) * elapsed_s[0] / 3600
    return voyage.braked(at, _between(rng, 60, 1500)).with_excursion(at, elapsed_s, away_nm)


def halted(voyage: Voyage, rng: Generator) -> Voyage:
    """On its route or off it. Without such pairs, two odd things at once could pass for a ship at work."""
    if rng.random() < 0.6:
        return _halted_at(voyage, voyage.at_share(rng.uniform(0.1, 0.9)), rng)
    astray = (aside, aside, steered)[rng.integers(3)](voyage, rng)
    at = np.searchsorted(astray.time_s, np.interp(rng.uniform(0.3, 0.7), [0, 1], astray.odd_s))
    return _halted_at(astray, int(np.clip(at, 1, len(astray.time_s) - 2)), rng)


def aside(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.2, 0.8)
    reach_nm = min(voyage.length_nm, 40) * _between(rng, 0.04, 0.16) * rng.choice([-1, 1])
    heights = reach_nm * rng.uniform(0.7, 1, rng.choice([1, 1, 1, 2]))
    return voyage.pushed_aside(first, last, _profile(voyage.phase(first, last), rng, heights))


def bent(voyage: Voyage, rng: Generator) -> Voyage:
    """Its last part, or all of it, is swung about one point."""
    at = voyage.at_share(rng.uniform(0.3, 0.8))
    first = at if rng.random() < 0.6 else 0
    place_nm, turn = voyage.place_nm.copy(), np.exp(1j * rng.uniform(0.4, 1.7) * rng.choice([-1, 1]))
    place_nm[first:] = place_nm[at] + turn * (place_nm[first:] - place_nm[at])
    return replace(voyage, place_nm=place_nm).marked(first, -1)


def wavering(voyage: Voyage, rng: Generator) -> Voyage:
    first, last = _stretch(voyage, rng, 0.15, 0.6)
    swings = int(rng.integers(3, 13))
    swing_nm = (voyage.sailed_nm[last] - voyage.sailed_nm[first]) / swings * _between(rng, 0.17, 0.7)
    heights = swing_nm * rng.uniform(0.6, 1.2, swings) * (-1.0) ** (np.arange(swings) + rng.integers(2))
    return voyage.pushed_aside(first, last, _profile(voyage.phase(first, last), rng, heights))


def steered(voyage: Voyage, rng: Generator) -> Voyage:
    """A few random turns and straight runs."""
    count, side = int(rng.integers(1, 7)), rng.choice([-1, 1])
    leg_s, legs = _between(rng, 600, 4000) / count, []
    for _ in range(count):
        turning, side = _between(rng, 0.1, 1), side * rng.choice([-1, 1, 1, 1])
        legs += [
            (leg_s * turning, side * rng.uniform(60, 120 + 300 / count)),
            (leg_s * (1.01 - turning), 0.0),
        ]
    return voyage.steered(voyage.at_share(rng.uniform(0.1, 0.9)), legs, pace=min(rng.uniform(0.5, 1.4), 1))


def retraced(voyage: Voyage, rng: Generator) -> Voyage:
    """It runs back along its own track for a while, and then goes on, or ends there."""
    ends_there = rng.random() < 0.3
    first, last = _stretch(voyage, rng, 0.06, 0.4)
    if ends_there:
        first, last = voyage.at_share(rng.uniform(0, 0.2)), voyage.at_share(rng.uniform(0.4, 0.9)) + 1
    if rng.random() < 0.5:
        voyage = voyage.braked(last, _between(rng, 30, 300))
    onward = np.arange(first + 1, first if ends_there else len(voyage.time_s))
    order = np.r_[np.arange(last), np.arange(last, first - 1, -1), onward]
    time_s = np.r_[0, np.cumsum(np.abs(np.diff(voyage.time_s[order])))]
    return Voyage(time_s, voyage.place_nm[order]).marked(last, min(3 * last - 2 * first, len(order) - 1))


def backwards(voyage: Voyage, rng: Generator) -> Voyage:
    return Voyage(voyage.time_s[-1] - voyage.time_s[::-1], voyage.place_nm[::-1]).marked(0, -1)


ALTERATIONS: list[Alter] = [slower, faster, halted, aside, bent, backwards, wavering, steered, retraced]
assert [alter.__name__ for alter in ALTERATIONS] == list(network.WAYS)


@dataclass(frozen=True)
class Example:
    way: str  # empty for an ordinary trajectory
    cue_levels: np.ndarray  # of its water
    # For each probe:
    cues: np.ndarray
    circumstances: np.ndarray
    seen: np.ndarray
    altered: np.ndarray


def read(path: Path) -> Trajectories:
    """A file that is cut into passages already keeps its cut."""
    if path.suffix != ".parquet" or "trajectory_id" not in pl.read_parquet_schema(path):
        return load([path]).trajectories
    fixes = pl.read_parquet(path).rename({"vessel_id": "mmsi"}, strict=False).with_columns(sog=0.0, cog=0.0)
    return Trajectories.from_fixes(fixes.sort("trajectory_id", "time")).with_derived_motion()


def _as_received(copies: Trajectories, rng: Generator) -> Trajectories:
    """With scatter, and rounded like their sources, or smoothness alone would give an alteration away."""
    scatter_nm = rng.normal(0, 1, (2, len(copies.lat))) * rng.uniform(0, 0.004, len(copies))[copies.owner]
    lat, lon = geo.moved(copies.lat, copies.lon, *scatter_nm)
    cell_deg = float(np.quantile(copies.table["rounding_deg"], 0.5, method="lower"))
    copies = replace(copies, lat=lat, lon=lon, table=copies.table.with_columns(rounding_deg=0.0))
    return rounded(copies, cell_deg).with_derived_motion()


def _under_way(tracks: Trajectories, earliest_s: np.ndarray, rng: Generator) -> Trajectories:
    """Some are cut short after `earliest_s`, as a feed shows a voyage that goes on."""
    last_s, cut = tracks.time_s[tracks.offsets[1:] - 1], rng.random(len(tracks)) < 0.15
    now_s = np.where(cut, earliest_s + rng.random(len(tracks)) ** 2 * (last_s - earliest_s), np.inf)
    at = np.flatnonzero((tracks.time_s <= now_s[tracks.owner]) | (ragged.places(tracks.offsets) < 2))
    arrays = {name: getattr(tracks, name)[at] for name in FIX_ARRAYS}
    table = tracks.table.with_columns(pl.Series(UNFINISHED, cut))
    return replace(tracks, table=table, offsets=np.searchsorted(at, tracks.offsets), **arrays)


def _another_sea(water: Trajectories, rng: Generator) -> Trajectories:
    """The same traffic on a smaller or larger chart, and slower or faster. Few real waters are at hand."""
    if water.table["rounding_deg"].median() or np.ptp(water.lat) > 10:
        return water
    size, pace = _between(rng, 0.35, 1.5), _between(rng, 0.65, 1.5)
    start_s, lat, lon = water.time_s[water.offsets[water.owner]], water.lat.mean(), geo.mean_lon(water.lon)
    return replace(
        water,
        time_s=start_s + (water.time_s - start_s) * size / pace,
        lat=lat + (water.lat - lat) * size,
        lon=geo.wrap_deg(lon + geo.wrap_deg(water.lon - lon) * size),
        sog_kn=water.sog_kn * np.float32(pace),
    )


def examples(water: Trajectories, seed: int = 0) -> Iterator[Example]:
    rng = np.random.default_rng(seed)
    for share in KNOWN_SHARES:
        for sea in (water, _another_sea(water, rng)):
            yield from _round(sea, share, rng)


def _round(water: Trajectories, known_share: float, rng: Generator) -> Iterator[Example]:
    resolution = Resolution.of(water)
    motion = resolution(water)
    sizes, ships = np.diff(motion.offsets), np.unique(motion.ship)
    usable = np.flatnonzero(sizes <= MOST_PROBES)
    # Ships, not trajectories, are to have like chances, or a few ferries would be most of a harbour.
    _, ship, voyages = np.unique(motion.ship[motion.offsets[usable]], return_inverse=True, return_counts=True)
    chance = voyages[ship] ** -0.5
    count = min(PROBES_PER_DRAW // int(sizes[usable].mean()), len(usable) // 4)

    known = np.isin(motion.ship, rng.permutation(ships)[: max(int(known_share * len(ships)), 6)])
    atlas = Atlas.fit(motion, np.flatnonzero(known & motion.seen), resolution.step_s, seed=0)
    sample = observed_sample(atlas, motion, np.flatnonzero(known[motion.offsets[:-1]]), timed=True, seed=0)
    cue_levels = network.levels_of(np.concatenate([part.cues for part in sample]))
    for alter in (*ALTERATIONS, *[unchanged] * 3, None, None):
        drawn = count // 2 if alter is bent else count
        tracks = water.take(rng.choice(usable, drawn, replace=False, p=chance / chance.sum()))
        start_s = end_s = np.full(len(tracks), -np.inf)
        if alter:
            planted = plant_with(tracks, alter, int(rng.integers(2**31)))
            if not len(planted.trajectories):
                continue
            tracks = _as_received(planted.trajectories, rng)
            start_s, end_s = planted.odd_start_s, planted.odd_end_s
        shown_s = np.minimum(end_s, start_s + 15 * resolution.step_s)
        if alter not in ALTERATIONS:
            shown_s = tracks.time_s[tracks.offsets[:-1]] + durations_s(tracks) * rng.random(len(tracks))
        # Now and then, the reports are coarser than those that the atlas was made from.
        if (luck := rng.random()) < 0.08:
            tracks = thinned(tracks, rng.uniform(300, 700))
        elif luck < 0.2:
            tracks = rounded(tracks, 0.01)
        here = Comparison(atlas, resolution(_under_way(tracks, shown_s, rng)), timed=True)
        spread, time_s, slack_s = here.runs.spread, here.motion.time_s, 1.5 * resolution.step_s
        way = alter.__name__ if alter and alter in ALTERATIONS else ""
        altered = (time_s >= spread(start_s) - slack_s) & (time_s <= spread(end_s) + slack_s) & bool(way)
        columns = (here.cues().copy(), here.circumstances().copy(), here.seen, altered)
        for parts in zip(*(np.split(column, here.runs.offsets[1:-1]) for column in columns), strict=True):
            example = Example(way, cue_levels, *parts)
            if (example.seen & example.altered if way else example.seen).any():
                yield example


def _false_alarm(log_odds: torch.Tensor) -> torch.Tensor:
    """It levels off, because some real trajectories are truly odd, and must not teach that this is normal."""
    return softplus(log_odds) - softplus(log_odds + np.log(TRULY_ODD))


def _loss(batch: Sequence[Example], inputs: torch.Tensor, weights: dict[str, torch.Tensor]) -> torch.Tensor:
    runs = Runs(ragged.offsets_of(np.array([len(each.seen) for each in batch])))
    owner, counts = torch.from_numpy(ragged.owners(runs.offsets)), torch.from_numpy(runs.counts)
    seen = torch.from_numpy(np.concatenate([each.seen for each in batch]))
    altered = torch.from_numpy(np.concatenate([each.altered for each in batch]))

    def mean_around(values: torch.Tensor, half: int) -> torch.Tensor:
        first, last = map(torch.from_numpy, runs.window(half))
        total = pad(values.cumsum(0), (0, 0, 1, 0))
        return (total.index_select(0, last + 1) - total.index_select(0, first)) / (last - first + 1)[:, None]

    # Each trajectory's inputs are shifted a little, as another sea would shift them.
    shift = SHIFT * torch.randn(len(batch), inputs.shape[1]).index_select(0, owner)
    log_odds = network.log_odds(inputs + shift, mean_around, weights)
    its_way = torch.tensor([[each.way == way for way in network.WAYS] for each in batch])
    odds = log_odds[:, 1:].clip(-30, 30).exp() * seen[:, None]
    pooled = (torch.zeros(its_way.shape).index_add(0, owner, odds) / counts[:, None]).log()
    # A copy that was altered in one way is neither right nor wrong for the others. All ways together must
    # find it too, so that they share what they have in common.
    odd, any_way = its_way.any(dim=1), pooled.logsumexp(dim=1) - 2
    each_way = its_way * softplus(-pooled) + ~odd[:, None] * _false_alarm(pooled) * FALSE_ALARM_COST / 5
    whether = torch.where(odd, softplus(-any_way), FALSE_ALARM_COST * _false_alarm(any_way))
    where = softplus(torch.where(altered, -log_odds[:, 0], log_odds[:, 0])) * seen / counts[owner]
    return (each_way.sum() + whether.sum() + where.sum()) / len(batch)


def _fit_network(taught: Sequence[Example], seed: int) -> dict[str, np.ndarray]:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    low, _, high = np.stack([each.cue_levels for each in taught], axis=1)
    least_spread = np.median(high - low, axis=0) + 0.02
    inputs = [network.inputs(each.cues, each.cue_levels, each.circumstances, least_spread) for each in taught]
    some = np.concatenate(inputs[::7])
    centre, spread = some.mean(axis=0), some.std(axis=0) + 0.01
    inputs = [(each - centre) / spread for each in inputs]
    shapes = {
        "first": (some.shape[1], UNITS),
        "second": (UNITS, UNITS),
        "windows": (len(network.WINDOWS), SHARED_UNITS, UNITS),
        "last": (UNITS, 1 + len(network.WAYS)),
    }
    weights = {name: torch.randn(shape) / UNITS**0.5 / 2 for name, shape in shapes.items()}
    weights |= {f"{name}_bias": torch.zeros(shapes[name][-1]) for name in ("first", "second", "last")}
    optimiser = torch.optim.AdamW([each.requires_grad_() for each in weights.values()], weight_decay=DECAY)
    batches = len(taught) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=EPOCHS * batches)
    for _ in range(EPOCHS):
        for rows in np.array_split(rng.permutation(len(taught)), batches):
            optimiser.zero_grad()
            given = torch.from_numpy(np.concatenate([inputs[row] for row in rows]))
            _loss([taught[row] for row in rows], given, weights).backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 2)
            optimiser.step()
            schedule.step()
    learnt = {name: each.detach().numpy() for name, each in weights.items()}
    learnt["first"] = learnt["first"] / spread[:, None]  # which takes in the scaling of the inputs
    learnt["first_bias"] = learnt["first_bias"] - centre @ learnt["first"]
    return learnt | {"least_spread": least_spread}


def _fit_tail(waters: Sequence[Trajectories], learnt: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The default levels of ordinary traffic, and the curve from log odds to powers of ten."""
    odds = []
    for water in waters:
        resolution = Resolution.of(water)
        motion = resolution(water)
        atlas = Atlas.fit(motion, np.flatnonzero(motion.seen), resolution.step_s, seed=0)
        parts = observed_sample(atlas, motion, np.arange(len(water)), timed=True, seed=0)
        levels = network.levels_of(np.concatenate([part.cues for part in parts]))
        of_parts = []
        for part in parts:
            given = network.inputs(part.cues, levels, part.circumstances, learnt["least_spread"])
            of_probes = network.log_odds(given, part.runs.mean_around, learnt)
            of_parts.append(network.pooled(of_probes, part.seen, part.runs))
        odds.append(np.concatenate(of_parts))
    default = np.median([network.levels_of(each) for each in odds], axis=0)
    excess = np.concatenate(
        [network.excess(each, network.way_levels(each, default), default) for each in odds]
    )
    powers = np.array([0.01, 0.1, 0.3, 0.6, 1, 1.3, 1.6, 2, 2.5])
    knots = np.quantile(np.logaddexp.reduce(excess, axis=1), 1 - 10.0**-powers)
    # Beyond what can be counted, it goes on as it did over its last power and a half.
    beyond = knots[-1] + 100 * (knots[-1] - knots[4]) / (powers[-1] - powers[4])
    return {
        "way_levels": default,
        "tail": np.array([[knots[0] - 20, *knots, beyond], [0, *powers, powers[-1] + 100]]),
    }


def learn(waters: Sequence[Trajectories], taught: Sequence[Example], seed: int = 0) -> dict[str, np.ndarray]:
    learnt = _fit_network(taught, seed)
    learnt |= _fit_tail(waters, learnt)
    return {name: np.ascontiguousarray(each, np.float32) for name, each in learnt.items()}


def left_out(paths: list[Path], names: list[str]) -> Iterator[list[str]]:
    """How well each named water is judged with the shipped weights, and with weights that never saw it."""
    waters = {path: read(path) for path in paths}
    taught = {path: list(examples(water)) for path, water in waters.items()}
    for name in names:
        own = [path for path in paths if path.name.startswith(name)]
        others = [path for path in paths if path not in own]
        learnt = learn([waters[path] for path in others], [x for path in others for x in taught[path]])
        shipped = next(quality.rows(waters[own[0]], [Settings()]))
        with patch.object(network, "weights", return_value={k: x.astype(float) for k, x in learnt.items()}):
            unseen = next(quality.rows(waters[own[0]], [Settings()]))
        yield [name, shipped[1], unseen[1], shipped[3], unseen[3]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--left-out", nargs="+", help="measure the files that begin so, and save nothing")
    asked = parser.parse_args()
    if asked.left_out:
        heading = ["Water", "ROC-AUC, shipped", "Left out", "Caught at 2.5%, shipped", "Left out"]
        print_table(heading, left_out(asked.files, asked.left_out))
    else:
        waters = list(map(read, asked.files))
        save_file(learn(waters, [each for water in waters for each in examples(water)]), network.WEIGHTS_FILE)


if __name__ == "__main__":
    main()
