import polars as pl
import pytest
from archives import both_ways, daily, lane, ship, trajad

from trajad_core.ais.loading import load
from trajad_core.commands import models
from trajad_core.errors import TrajadError
from trajad_core.store.parts import parts_of, sample

QUICK = ("--detector", "kmeans", "--dpd", "regular", "--k", 25, "--random", 50)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    moored = ship(900, [(2000, 0, 0)], -1000)  # a part without a trajectory
    return daily(pl.concat([*lane(), moored]), tmp_path_factory.mktemp("scores") / "days")


@pytest.fixture(scope="module")
def model(folder):
    trajad("fit", folder, "--output", path := folder.parent / "m.trajad", *QUICK, "--detector", "habits")
    return path


@pytest.mark.parametrize("detector", ["habits", "kmeans", "ensemble"])
def test_parts_give_the_scores_of_one_load(folder, model, detector):
    summary, output = both_ways("score", folder, "--model", model, "--detector", detector, part_rows=2400)
    assert (summary["trajectories"], summary["rows_read"], summary["dropped"]) == (40, 11_600, {})
    output.unlink()


def test_trajectories_are_drawn_as_lines(folder, model):
    _, output = both_ways("score", folder, "--model", model, part_rows=2400, ending="geojson")
    assert output.read_text().count('"LineString"') == 40
    output.unlink()


def test_an_archive_without_a_trajectory_says_so(tmp_path, model):
    folder = daily(ship(1, [(200, 0, 0)], -100), tmp_path / "days")
    with pytest.raises(TrajadError, match="no trajectory to score"):
        trajad("score", folder, "--model", model, "--output", tmp_path / "out.csv", "--part-rows", 50)


def test_fit_uses_an_archive_whole_if_it_can_and_else_counts_its_sample(folder, tmp_path, monkeypatch):
    whole, _ = trajad("fit", folder, "--output", tmp_path / "a.trajad", *QUICK)
    in_parts = ("fit", folder, "--output", tmp_path / "b.trajad", *QUICK, "--part-rows", 4000)
    assert trajad(*in_parts)[0] == whole
    assert (tmp_path / "a.trajad").read_bytes() == (tmp_path / "b.trajad").read_bytes()

    monkeypatch.setattr(models, "SAMPLE_REPORTS", 240 * 25)
    summary, said = trajad(*in_parts)
    assert (summary["trajectories"], summary["drawn_at_random_from"]) == (25, 40)
    assert "Training on 25 of the 40 trajectories" in said


def test_the_seed_picks_whole_trajectories_whatever_the_parts():
    traffic = load(pl.concat(ship(n, [(40 + 37 * n % 300, 12, 90)], north=n) for n in range(40)))
    one, other = (sample(parts_of(traffic), 2400, seed) for seed in (1, 2))
    assert not one.table.equals(other.table)
    assert 2400 - 340 < len(one.lat) <= 2400 and set(one.table.rows()) < set(
        traffic.trajectories.table.rows()
    )
    for part_rows in (1, 500, 3000):
        assert sample(parts_of(traffic, part_rows), 2400, seed=1).table.equals(one.table)
