import pytest

from trajad_core.errors import TrajadError
from trajad_core.workspace.database import now
from trajad_core.workspace.store import Workspace
from trajad_core.workspace.watch_list import WatchedShip


def ships(*mmsis, note=""):
    return [WatchedShip(mmsi, note, now()) for mmsi in mmsis]


def test_the_watch_list_keeps_each_ship_once_across_a_restart(home):
    watched = Workspace(home).watch_list
    watched.add(ships("261000001", " 261000002 ", note="Sanctioned"))
    watched.add(ships("261000003", "261000001"))
    watched.remove(ships("261000002"))
    with pytest.raises(TrajadError, match="needs an MMSI"):
        watched.add(ships("261000004", " "))
    listed = [(ship.mmsi, ship.note) for ship in Workspace(home).watch_list.all()]
    assert listed == [("261000001", "Sanctioned"), ("261000003", "")]
