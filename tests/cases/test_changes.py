"""What a search does to a ledger, on findings whose figures are given."""

from datetime import timedelta

import polars as pl
import pytest
from cases.waters import event, findings, minutes, mmsi
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import DAWN

from trajad_core.cases.changes import FEWER_REPORTS, MORE_REPORTS, UNFOLDING, Update, findings_in
from trajad_core.cases.finding import join_cases
from trajad_core.cases.listing import AnalystsWord
from trajad_core.workspace.ledger import Ledger


def at(minute):
    return DAWN + timedelta(minutes=minute)


def odd_track(number, start=0, end=60):
    return event(number, "odd_track", start, end, 0.4, event_id=None, trajectory_id=f"{number}-{start}")


class Watch:
    def __init__(self, folder):
        self.ledger, self.told = Ledger(folder), 0

    def finds(self, *events, word=None, cause=MORE_REPORTS, **scope):
        """The alerts that this search gives, as (change, ship's number, leading kind)."""
        self.ledger.update(Update(findings(*events), cause, **scope), word or AnalystsWord())
        self.alerts = [alert for _, alert in self.ledger.alerts_after(self.told)]
        self.told = self.ledger.latest_number()
        return [(each["change"], each["mmsi"] % 1000, each["kinds"].split(",")[0]) for each in self.alerts]

    def cases(self, *columns):
        return self.ledger.records().sort("start", "mmsi").select(columns).rows()


@pytest.fixture
def watch(tmp_path):
    return Watch(tmp_path)


STOP = event(1, "stopped", 0, 30)


def test_a_ship_that_stops_and_then_collides_is_alerted_again_under_the_same_id(watch):
    assert watch.finds(STOP) == [("new", 1, "stopped")]
    first_id = watch.alerts[0]["case_id"]
    assert watch.finds(STOP) == watch.finds(STOP | {"end": at(40), "rarity": 3.2}) == []
    collision = event(2, "close_encounter", 55, 56, rarity=7, other=1, sentence="Collided.")
    assert watch.finds(STOP, collision) == [("raised", 2, "close_encounter")]
    assert (watch.alerts[0]["case_id"], watch.alerts[0]["ships"]) == (first_id, f"{mmsi(2)},{mmsi(1)}")
    # The next search names the two ships the other way round.
    assert watch.finds(STOP, collision | {"mmsi": mmsi(1), "other_mmsi": mmsi(2)}) == []
    assert [entry["change"] for entry in watch.ledger.history(first_id)] == [
        "new",
        "changed",
        "raised",
        "changed",
    ]


def test_a_sudden_stop_keeps_its_case_when_it_is_told_as_a_stop_before_a_collision(watch):
    assert watch.finds(event(1, "sudden_stop", -1, 0)) == [("new", 1, "sudden_stop")]
    collision = event(1, "close_encounter", 45, 46, rarity=7, other=2)
    assert watch.finds(STOP, collision) == [("raised", 1, "close_encounter")]


def test_a_listed_case_that_takes_in_routine_keeps_its_id(watch):
    routine, collision = (
        event(2, "loitering", 20, 50, rarity=0.5),
        event(1, "close_encounter", 45, 46, 7, other=2),
    )
    assert watch.finds(event(1, "jump", 0, 1, rarity=4), STOP, routine) == [("new", 1, "jump")]
    assert watch.finds(STOP, routine, collision) == [("raised", 1, "close_encounter")]


def test_a_collision_is_not_raised_by_its_ships_stopping_and_lying_together_but_by_a_later_grounding(watch):
    collision = event(1, "close_encounter", 30, 30, rarity=5, other=2, is_grave=True)
    aftermath = (
        event(2, "sudden_stop", 31, 32, rarity=5, is_grave=True),
        event(1, "rendezvous", 31, 60, other=2),
    )
    assert watch.finds(collision) == [("new", 1, "close_encounter")]
    assert watch.finds(collision, *aftermath) == []
    aground = event(1, "sudden_stop", 55, 56, rarity=5, is_grave=True)
    assert watch.finds(collision, *aftermath, aground) == [("raised", 1, "close_encounter")]


def test_only_a_further_ship_zone_or_kind_or_ten_times_the_priority_raises_a_case(watch):
    watch.finds(STOP)
    assert watch.finds(STOP, event(1, "drift", 5, 30, rarity=3.9)) == []
    assert watch.finds(STOP, event(1, "gap", 20, 40, rarity=1.2)) == []
    assert watch.finds(STOP, aground := event(1, "status", 20, 40, rarity=2.2)) == [("raised", 1, "stopped")]
    assert watch.alerts[0]["reason"] == f"{mmsi(1)}: Did status."
    assert watch.finds(STOP) == watch.finds(STOP, aground) == []
    assert watch.finds(STOP | {"rarity": 5}) == [("raised", 1, "stopped")]


@pytest.mark.parametrize(
    ("then", "reason"),
    [
        ((), "No longer found after further reports came."),
        ((STOP | {"routine": "fishing"},), 'Set aside as "fishing" after further reports came.'),
    ],
)
def test_a_case_is_withdrawn_once_with_its_reason_and_may_come_back(watch, then, reason):
    watch.finds(STOP)
    assert (watch.finds(*then), watch.alerts[0]["reason"]) == ([("withdrawn", 1, "stopped")], reason)
    assert watch.finds(*then) == []
    ((case_id, unseen),) = watch.cases("case_id", "unseen")
    assert not watch.ledger.mark_as_seen([case_id], unseen - 1)
    assert watch.ledger.mark_as_seen([case_id], unseen)
    assert watch.finds(STOP) == [("new", 1, "stopped")]
    assert watch.cases("case_id", "withdrawn", "set_aside") == [(case_id, None, None)]


def test_when_two_cases_become_one_the_lesser_says_where_it_went(watch):
    other = event(2, "drift", 0, 30, rarity=2.4)
    watch.finds(STOP, other)
    meeting = event(1, "rendezvous", 10, 50, rarity=4, other=2)
    assert watch.finds(STOP, other, meeting) == [("raised", 1, "rendezvous"), ("withdrawn", 2, "drift")]
    assert watch.alerts[1]["reason"].startswith(
        f"Joined to the case of {mmsi(1)}, rendezvous from 15 Jun 04:10, "
    )


def test_a_repeat_is_a_new_case_and_leaves_the_first_as_it_was(watch):
    watch.finds(STOP)
    (before,) = watch.cases("case_id", "sentence", "count")
    again = event(1, "stopped", 10_000, 10_030)
    assert watch.finds(again, start=at(9000)) == [("new", 1, "stopped")]
    assert watch.alerts[0]["count"] == 2 and watch.cases("case_id", "sentence", "count")[0] == before


def test_an_id_never_passes_to_another_episode(watch):
    watch.finds(odd_track(1) | {"trajectory_id": "voyage"}, model_id="m")
    first_id = watch.alerts[0]["case_id"]
    later = odd_track(1, 300, 330) | {"trajectory_id": "voyage"}
    assert watch.finds(later, model_id="m") == [("new", 1, "odd_track")]  # and the first stretch stays
    second_id = watch.alerts[0]["case_id"]
    watch.finds(model_id="m")
    watch.finds(odd_track(1, 600, 630) | {"trajectory_id": "voyage"}, model_id="m")
    assert len({first_id, second_id, watch.alerts[0]["case_id"]}) == 3


def test_a_later_model_takes_no_case_away_but_taking_out_its_reports_does(watch):
    watch.finds(odd_track(1), model_id="first")
    assert watch.finds(model_id="second") == []
    assert watch.finds(model_id="second", cause=FEWER_REPORTS) == [("withdrawn", 1, "odd_track")]


def test_a_search_changes_only_its_own_period_and_kinds(watch):
    watch.finds(STOP, event(2, "gap", 0, 30), event(3, "gap", 500, 530))
    assert watch.finds(start=at(400), kinds=["stopped"]) == []
    assert watch.finds(start=at(400)) == [("withdrawn", 3, "gap")]
    assert watch.finds(event(4, "jump"), only_adds=True) == [("new", 4, "jump")]


def test_an_episode_that_outlasts_the_window_keeps_its_beginning(watch):
    watch.finds(event(1, "stopped", 0, 700, sentence="Stopped for 11.7 h."))
    for end in (900, 1000):
        its_tail = event(1, "loitering", end - 720, end, rarity=1.2)
        assert watch.finds(its_tail, start=at(end - 300), whole_from=at(end - 540)) == []
    ((start, end, sentence),) = watch.cases("start", "end", "sentence")
    assert (minutes(start), minutes(end)) == (0, 1000)
    assert sentence.endswith("for 11.7 h. It went on until 20:40 on 15 Jun.")


def test_in_a_feed_a_weak_case_and_any_withdrawal_wait_until_it_is_over(watch):
    weak, half_a_turn = event(2, "drift", 0, 30, rarity=2.2), event(3, "interrupted", 0, 30, rarity=2.2)
    assert watch.finds(STOP, weak, half_a_turn, clock=at(31)) == [("new", 1, "stopped")]
    assert watch.cases("set_aside") == [(None,), (UNFOLDING,), (UNFOLDING,)]
    assert watch.finds(weak, clock=at(100)) == []
    assert watch.finds(weak, clock=at(121)) == [("new", 2, "drift"), ("withdrawn", 1, "stopped")]


def test_a_muted_ship_is_not_alerted_and_a_watched_ships_routine_is(watch):
    word = AnalystsWord(watched=[mmsi(2)], muted_ships=[mmsi(1)])
    assert watch.finds(STOP, event(2, routine="fishing"), word=word) == [("new", 2, "loitering")]
    assert watch.finds(word=word) == [("withdrawn", 2, "loitering")]


def test_what_ended_before_the_news_began_is_listed_and_neither_alerted_nor_marked(watch):
    assert watch.finds(STOP, event(2, start=100, end=200), news_from=at(150)) == [("new", 2, "loitering")]
    assert [(aside, unseen is None) for aside, unseen in watch.cases("set_aside", "unseen")] == [
        (None, True),
        (None, False),
    ]
    assert watch.finds() == [("withdrawn", 2, "loitering")]


SEARCHES = st.lists(
    st.lists(
        st.tuples(
            *(st.integers(1, 3), st.sampled_from(["gap", "drift", "stopped", "rendezvous"])),
            *(
                st.sampled_from([0, 10, 50, 200, 600]),
                st.sampled_from([0, 20, 45]),
                st.sampled_from([0.1, 0.7, 3]),
            ),
        ),
        max_size=6,
        unique_by=lambda each: each[:3],
    ),
    min_size=2,
    max_size=4,
)


@settings(max_examples=40)
@given(SEARCHES)
def test_after_any_searches_the_ledger_is_the_last_search_and_the_alerts_add_up_to_it(
    tmp_path_factory, searches
):
    watch, standing, ever = Watch(tmp_path_factory.mktemp("ledger")), set(), set()
    for drawn in searches:
        events = [
            event(
                ship,
                kind,
                start,
                start + lasts,
                rarity,
                north=2 * start / 10,
                other=4 if kind == "rendezvous" else None,
            )
            for ship, kind, start, lasts, rarity in drawn
        ]
        watch.finds(*events)
        for alert in watch.alerts:
            assert (alert["case_id"] in standing) == (alert["change"] != "new")
            standing = (
                standing - {alert["case_id"]}
                if alert["change"] == "withdrawn"
                else standing | {alert["case_id"]}
            )
        records = watch.ledger.records()
        listed, afresh = (
            each.filter(pl.col("set_aside").is_null()) for each in (records, join_cases(findings(*events)))
        )
        assert set(listed["case_id"]) == standing
        assert sorted(listed.select("mmsi", "start", "kinds").rows()) == sorted(
            afresh.select("mmsi", "start", "kinds").rows()
        )
        assert sorted(findings_in(records.filter("is_found"))["event_id"]) == sorted(
            each["event_id"] for each in events
        )
        assert ever <= (ever := set(records["case_id"]))


def test_a_slow_search_does_not_deny_what_a_quicker_one_has_found_since(watch):
    collision = event(1, "close_encounter", 30, 30, other=2)
    quick = {"kinds": ["close_encounter"], "only_adds": True}
    assert watch.finds(STOP, clock=at(29)) == [("new", 1, "stopped")]
    assert [change for change, *_ in watch.finds(collision, clock=at(31), **quick)] == ["raised"]
    assert watch.finds(STOP, clock=at(29.5)) == []
    assert len(watch.cases("findings")[0][0]) == 2


def test_in_a_feed_even_a_weak_sudden_stop_is_alerted_at_once(watch):
    assert watch.finds(event(1, "sudden_stop", 30, 31, rarity=2.2), clock=at(32)) == [
        ("new", 1, "sudden_stop")
    ]


def test_a_quick_look_lets_a_stop_grow_but_never_cuts_off_its_beginning(watch):
    quick = {"kinds": ["stopped"], "only_adds": True}
    assert watch.finds(event(1, "stopped", 0, 9, rarity=2.2), clock=at(9), **quick) == []
    assert watch.finds(event(1, "stopped", 0, 15), clock=at(15), **quick) == [("new", 1, "stopped")]
    assert watch.finds(event(1, "stopped", 10, 90), clock=at(90), **quick) == []
    assert watch.cases("start", "end") == [(at(0), at(15))]
