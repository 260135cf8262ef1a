"""Only a case that was listed, or that someone has judged, is ever shown as withdrawn."""

from datetime import timedelta

import harbour
import pytest
from cases.waters import event, findings
from simulated import DAWN, voyage

from trajad_core.ais.loading import load
from trajad_core.cases.changes import MORE_REPORTS, UNFOLDING, Update
from trajad_core.cases.listing import AnalystsWord
from trajad_core.cases.review.queue import Filter, Queue
from trajad_core.services.findings import ledger_of
from trajad_core.services.opened import workspace

FISHING, WEAK = event(1, "loitering", routine="fishing"), event(2, "loitering", rarity=2.4)


@pytest.fixture
def finds():
    """Puts a search's findings into the ledger of a quiet data set, and returns its review."""
    ids = workspace().add_dataset(load(voyage([(0, 0), (0, 5)], 9)), "Quiet"), None
    harbour.review(ids)

    def search(*events, clock_h=None):
        clock = clock_h and DAWN + timedelta(hours=clock_h)
        ledger_of(ids[0]).update(Update(findings(*events), MORE_REPORTS, clock=clock), AnalystsWord())
        return harbour.review(ids)

    return search


def test_routine_that_is_no_longer_found_leaves_review_without_a_trace(finds):
    assert Queue.of(finds(FISHING).cases, Filter()).set_aside == {"fishing": 1}
    assert finds().found.is_empty()
    assert finds(FISHING).found["set_aside", "withdrawn"].rows() == [("fishing", None)]


def test_routine_that_was_judged_stays_and_says_why_it_is_gone(finds):
    review = finds(FISHING)
    harbour.judge(review, review.cases.row(0, named=True), "unsure")
    assert finds().found["verdict", "withdrawn"].rows() == [
        ("unsure", "No longer found after further reports came.")
    ]


def test_a_case_that_comes_and_goes_while_it_unfolds_is_never_withdrawn(finds):
    finds(WEAK, clock_h=1.3)
    assert finds(clock_h=1.4).found.is_empty()
    assert finds(WEAK, clock_h=1.5).found["set_aside", "withdrawn"].rows() == [(UNFOLDING, None)]
    assert finds(WEAK, clock_h=3).found["rank"].to_list() == [1]


def test_a_withdrawn_case_that_a_feed_finds_again_is_listed_once_it_is_over(finds):
    finds(WEAK)
    finds()
    assert finds(WEAK, clock_h=1.5).found["set_aside"].to_list() == ["withdrawn"]
    assert finds(WEAK, clock_h=3).found["rank", "withdrawn"].rows() == [(1, None)]


def test_a_joined_case_names_the_other_as_the_list_does(finds):
    stop = event(1, "stopped", 0, 30, name="ALPHA")
    finds(stop, WEAK)
    found = finds(stop, WEAK, event(1, "rendezvous", 10, 50, rarity=4, other=2, name="ALPHA")).found
    assert found["withdrawn"].drop_nulls().to_list() == [
        "Joined to the case of ALPHA (219000001), rendezvous from 15 Jun 04:10, after further reports came."
    ]
