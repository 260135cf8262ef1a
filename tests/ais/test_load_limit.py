import pytest
from seas import lane_traffic

from trajad_core.ais import loading
from trajad_core.errors import TrajadError


def test_more_reports_than_memory_can_take_are_refused_with_the_way_forward(monkeypatch):
    reports = lane_traffic(4)
    monkeypatch.setattr(loading, "MOST_ROWS_AT_ONCE", len(reports))
    assert len(loading.load(reports).reports) == len(reports)
    with pytest.raises(TrajadError, match="too many to load at once"):
        loading.load(lane_traffic(5))
