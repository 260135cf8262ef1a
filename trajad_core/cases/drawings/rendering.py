"""The HTML templates that the Review page and the report share. They escape every value."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from trajad_core import coast
from trajad_core.ais.flags import flag_state
from trajad_core.cases.drawings import case_charts, case_map
from trajad_core.cases.review.evidence import kind_label
from trajad_core.events.kinds import KINDS
from trajad_core.words import position_text, score_text, time_span

TEMPLATES = Path(__file__).parent / "templates"


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": kind_label,
        "colour": lambda kind: "#{:02x}{:02x}{:02x}".format(*KINDS[kind].colour),
        "score": lambda score: "" if score is None else score_text(score),
        "count": "{:,}".format,
        "percent": "{:.2%}".format,
    }
    environment.globals |= {
        "time_span": time_span,
        "position": position_text,
        "flag_state": flag_state,
        "MAP": case_map,
        "CHART": case_charts,
        "COAST_CREDIT": coast.CREDIT,
    }
    return environment
