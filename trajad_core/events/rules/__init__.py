"""One module for each rule, and the list of them."""

from trajad_core.events.rule import Rule
from trajad_core.events.rules import (
    anchor_watch,
    arrival,
    bad_position,
    close_encounter,
    distress,
    dragging,
    drift,
    gap,
    identity,
    interference,
    interrupted,
    jump,
    loitering,
    new_mmsi,
    rendezvous,
    shared_mmsi,
    status,
    stopped,
    sudden_stop,
    turned_back,
    wrong_way,
    zone,
)

_MODULES = (
    *(gap, jump, shared_mmsi, loitering, drift, sudden_stop, rendezvous),
    *(interrupted, turned_back, dragging, stopped, close_encounter, status, identity, zone, wrong_way),
    *(bad_position, interference, distress),
    *(anchor_watch, new_mmsi, arrival),
)
RULES: dict[str, Rule] = {module.RULE.kind: module.RULE for module in _MODULES}
MEASURES = {name: measure for rule in RULES.values() for name, measure in rule.measures.items()}
