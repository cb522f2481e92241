from gsmloc_core import Estimate
from gsmloc_server import limits
from gsmloc_server.live.roster import Roster


def test_only_a_device_that_is_away_makes_room():
    dropped = []
    roster = Roster(0, lambda presence: None, dropped.append)
    for name in (*range(limits.DEVICES), 0):
        roster.record([Estimate("hall", 1, "hall", None, f"tag{name}")])
    assert roster.has_room_for(["TAG7"])
    assert not roster.has_room_for(["tag7", "newcomer"])

    roster.sweep()
    assert roster.has_room_for(["newcomer"])
    roster.record([Estimate("hall", 1, "hall", None, "newcomer")])
    assert [presence.name for presence in dropped] == ["tag1"]
    assert len(list(roster)) == limits.DEVICES
