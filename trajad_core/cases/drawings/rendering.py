"""The HTML templates that the Review page and the report share. They escape every value."""

from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from trajad_core.ais.senders import flag_state
from trajad_core.cases.changes import case_label, kind_label
from trajad_core.cases.drawings import sheet, timeline
from trajad_core.events.rules import RULES
from trajad_core.words import (
    DIRECTION_CONTROLS,
    count_text,
    distance_text,
    in_a_sentence,
    left_to_right,
    position_text,
    score_text,
    share_text,
    time_span,
)

TEMPLATES = Path(__file__).parent / "templates"
ODD_TRACK_COLOUR = (194, 65, 12)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def render_slots(template: str, **values: Any) -> dict[str, str]:
    """The pieces of HTML that a template sets as variables, by name."""
    module = _environment().get_template(template).make_module(values)
    return {name: str(html) for name, html in vars(module).items() if not name.startswith("_")}


def _without_direction_controls(value: Any) -> Any:
    """In a name or a note they would turn round the text that follows it."""
    return DIRECTION_CONTROLS.sub("", value) if type(value) is str and not value.isascii() else value


def _name_in(case: dict[str, Any], mmsi: str) -> str | None:
    names = (
        each["name" if each["mmsi"] == mmsi else "other_name"]
        for each in case["findings"]
        if mmsi in (each["mmsi"], each["other_mmsi"])
    )
    return next(filter(None, names), None)


def _colour(kind: str) -> str:
    return "#{:02x}{:02x}{:02x}".format(*(RULES[kind].colour if kind in RULES else ODD_TRACK_COLOUR))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_without_direction_controls,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": kind_label,
        "label": case_label,
        "in_a_sentence": in_a_sentence,
        "colour": _colour,
        "sentence": left_to_right,
        "distance": distance_text,
        "score": lambda score: "" if score is None else score_text(score),
        "share": share_text,
        "count": "{:,}".format,
        "moment": lambda time_s: f"{datetime.fromtimestamp(time_s, UTC):%d %b %H:%M}",
        "percent": "{:.2%}".format,
    }
    environment.globals |= {
        "time_span": time_span,
        "position": position_text,
        "flag_state": flag_state,
        "name_in": _name_in,
        "MAP": sheet,
        "CHART": timeline,
        "count_text": count_text,
    }
    return environment
