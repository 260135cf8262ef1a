"""Some hundreds of random steps on one data set, compared after each with a plain model of what it holds."""

import errno
import itertools
import os
import random
import shutil
import threading
from collections import Counter, defaultdict
from datetime import date, timedelta

import polars as pl
import pytest
from crossings import START, flip, sailing

from trajad_core.ais.loading import load, read_rows
from trajad_core.ais.options import ImportOptions
from trajad_core.ais.trajectories import Trajectories
from trajad_core.errors import TrajadError
from trajad_core.store import change, retention
from trajad_core.store.store import Store

STEPS, FIRST_DAY = 300, START.date()


def traffic(day, ships):
    """A whole day of each ship, with speed and course, so that a first import stores it only once."""
    parts = [
        sailing(261000000 + ship, hours=24, after_h=24 * day, lat=20 + ship, every_min=30) for ship in ships
    ]
    return pl.concat(parts).with_columns(lon=pl.col("lon") + day % 40 * 2.4, sog=5.2, cog=90.0)


def fixes(rows):
    return set(rows.select(pl.col("mmsi").cast(pl.String), "time").iter_rows())


class Model:
    """Which files gave each report. It is told which dates are right, where the data set must find out."""

    def __init__(self):
        self.given = defaultdict(set)
        self.keep_days, self.today = None, FIRST_DAY

    def days(self):
        counts = Counter(time.date() for _, time in self.given)
        return sorted(day for day, count in counts.items() if count > 1)

    def oldest(self):
        days = [day for day in self.days() if day <= self.today]
        return days[-self.keep_days] if self.keep_days and len(days) >= self.keep_days else date.min

    def add(self, name, rows):
        oldest = self.oldest()
        for fix in fixes(rows):
            if fix[1].date() >= oldest:
                self.given[fix].add(name)

    def delete_old_days(self):
        oldest = self.oldest()
        self.remove([fix for fix in self.given if fix[1].date() < oldest])

    def take_out(self, name):
        for names in self.given.values():
            names.discard(name)
        self.remove([fix for fix, names in self.given.items() if not names])

    def remove(self, unwanted):
        for fix in unwanted:
            del self.given[fix]

    def files(self):
        return Counter(name for names in self.given.values() for name in names)


class Trial:
    def __init__(self, folder, seed, monkeypatch):
        self.folder, self.rng, self.monkeypatch = folder, random.Random(seed), monkeypatch
        self.model, self.rows, self.day = Model(), {}, 2
        self.store = Store(folder / "data")
        self.store.folder.mkdir()
        first = self.file("good", pl.concat(traffic(day, [1, 2]) for day in range(3)))
        self.store.create(ImportOptions(), load(folder / first))
        self.added(first)

    def file(self, kind, rows):
        name = f"{kind}-{len(self.rows)}.parquet"
        self.rows[name] = rows
        rows.write_parquet(self.folder / name)
        return name

    def good_file(self):
        """The next day, or one of the last few with other ships, some of them known."""
        day = self.day + 1 if self.rng.random() < 0.5 else self.rng.randint(max(self.day - 4, 0), self.day)
        return self.file("good", traffic(day, self.rng.sample(range(1, 5), 2)))

    def send(self, name, as_feed=False):
        if as_feed:
            self.store.receive(read_rows(self.folder / name))
            self.store.settle()
        else:
            self.store.append(read_rows(self.folder / name))

    def added(self, name):
        self.model.add(name, self.rows[name])
        if name.startswith("good"):
            self.model.today = max(self.model.today, self.rows[name]["time"].max().date())
            self.day = (self.model.today - FIRST_DAY).days
        self.model.delete_old_days()

    def add(self, name=None):
        self.send(name := name or self.good_file(), as_feed=self.rng.random() < 0.3)
        self.added(name)

    def add_a_wrong_file(self):
        """Ships that do not belong, one of them perhaps known; or days a month apart, a year ahead."""
        if self.rng.random() < 0.5:
            self.add(self.file("wrong", traffic(self.day, [self.rng.choice([1, 9]), 8])))
        else:
            self.add(self.file("wrong", pl.concat(traffic(400 + 30 * month, [1]) for month in range(2))))

    def add_stray_dates(self):
        days = self.rng.sample(range(500, 520), 3)
        taken = {time.date() for _, time in self.model.given}
        strays = [traffic(day, [7])[:1] for day in days if FIRST_DAY + timedelta(day) not in taken]
        name = self.file("stray", pl.concat([*strays, traffic(27_000, [7])[:2]]))  # those are in 2099
        self.rows[name] = self.rows[name][:-2]
        self.add(name)

    def take_out(self):
        newest = [name for name in self.rows if name.startswith("good")][-1:]
        names = [name for name in self.model.files() if name not in newest]
        wrong = [name for name in names if not name.startswith("good")]
        if names:
            self.take_out_file(self.rng.choice(sorted(wrong if wrong and self.rng.random() < 0.8 else names)))

    def take_out_file(self, name):
        self.store.take_out(name)
        self.model.take_out(name)
        self.model.today = max(
            (day for day in self.model.days() if day <= self.model.today), default=FIRST_DAY
        )
        self.day = (self.model.today - FIRST_DAY).days

    def set_retention(self):
        """As an analyst would, who is shown what would go: wrong dates are taken out first."""
        for name in sorted(self.model.files()):
            if name.startswith("wrong") and self.rows[name]["time"].max().date() > self.model.today:
                self.take_out_file(name)
        self.model.keep_days = self.rng.choice([3, 4, 6, None])
        self.store.keep_days(self.model.keep_days)
        self.model.delete_old_days()

    def interrupted(self, name, interrupt):
        """Calls `interrupt` before a random one of the steps that make a write last, and before all later."""
        steps, fatal, lock = itertools.count(), self.rng.randrange(16), threading.Lock()

        def watched(function):
            def step(*given, **named):
                with lock:
                    if next(steps) >= fatal:
                        interrupt(function.__name__)
                    return function(*given, **named)

            return step

        with self.monkeypatch.context() as patched:
            for function in ("fsync", "replace", "unlink"):
                patched.setattr(os, function, watched(getattr(os, function)))
            self.send(name, as_feed=self.rng.random() < 0.3)

    def all_or_nothing(self, name):
        self.store.settle()
        if any(source.startswith(name) for source in self.store.manifest.sources()):
            self.added(name)

    def kill(self):
        """What a kill leaves is what the folder holds at that moment."""
        name, left = self.good_file(), self.folder / "left"
        self.interrupted(name, lambda _: left.exists() or shutil.copytree(self.store.folder, left))
        if left.exists():
            shutil.rmtree(self.store.folder)
            left.rename(self.store.folder)
        self.all_or_nothing(name)
        self.store.repair()  # renews the manifest's copy, as any change does

    def fill_the_disk(self):
        def full(function):
            if function == "fsync":
                raise OSError(errno.ENOSPC, "No space left on device")

        name = self.good_file()
        try:
            self.interrupted(name, full)
        except TrajadError as error:
            assert "disk has room" in str(error)
        self.all_or_nothing(name)
        self.store.repair()

    def flip_a_byte(self):
        manifest = self.store.manifest
        path = self.rng.choice(["manifest", "manifest.copy", *sorted(manifest.paths())])
        at_risk = pl.read_parquet(self.store.folder / path) if path.startswith("reports") else None
        flip(self.store.folder / path, self.rng)
        if self.rng.random() < 0.5:
            self.store.open()
        self.store.repair()
        mended = self.store.manifest
        assert path == "manifest.copy" or path in mended.damage[-1]
        lost = set(self.model.given) - fixes(self.store.open().reports)
        assert lost <= (set() if at_risk is None else fixes(at_risk))
        for source in mended.to_add_again:
            self.add(source.partition("#")[0])

    def repair(self):
        assert self.store.repair() is None

    def compare(self):
        held, manifest = self.store.open(), self.store.manifest
        assert (fixes(held.reports), len(held.reports)) == (set(self.model.given), len(self.model.given))
        files = {source.partition("#")[0]: sum(rows.values()) for source, rows in manifest.sources().items()}
        assert files == self.model.files()
        summary = manifest.summary
        assert summary.rows_read == summary.rows_kept + sum(summary.dropped.values())
        assert (summary.ships, summary.trajectories) == (
            held.reports["mmsi"].n_unique(),
            len(Trajectories.from_reports(held.reports, held.summary)),
        )
        assert manifest.traffic_days == self.model.days()
        days, keep = self.model.days(), self.model.keep_days
        assert bool(retention.question(manifest)) == bool(keep and len(days) > keep)


@pytest.mark.parametrize("seed", [21])
def test_a_data_set_holds_what_the_model_does_after_every_step(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(change, "CHEAP_CONTEXT_ROWS", 0)  # as with large days, and quicker
    trial = Trial(tmp_path, seed, monkeypatch)
    weights = {"add": 4, "add_a_wrong_file": 1, "take_out": 3, "add_stray_dates": 1, "set_retention": 2}
    weights |= {"kill": 1, "fill_the_disk": 1, "flip_a_byte": 2, "repair": 1}
    steps = ["flip_a_byte"] * 3 + trial.rng.choices(list(weights), list(weights.values()), k=STEPS)
    for number, step in enumerate(steps):
        print(number, step)
        getattr(trial, step)()
        trial.compare()
    assert trial.store.manifest.days_deleted and set(steps) == set(weights)
