"""Heat maps: tables of coloured cells that can be clicked."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import streamlit as st

_CSS, _JS = (Path(__file__).with_suffix(kind).read_text(encoding="utf-8") for kind in (".css", ".js"))
# Orange through white to blue reads with any colour vision, and all of it takes dark text.
_BAD_TO_GOOD = np.array([[240, 150, 90], [247, 244, 238], [120, 188, 214]])
BLANK = "#f1f5f7"


@dataclass(frozen=True)
class HeatCell:
    text: str
    colour: str = BLANK
    note: str = ""
    hint: str = ""
    marked: bool = False
    choice: str = ""  # what a click reports; empty: not clickable


@dataclass(frozen=True)
class HeatMap:
    title: str
    columns: dict[str, str]  # heading -> a note under it
    rows: dict[str, list[HeatCell]]


def shade(goodness: float) -> str:
    """From 0, bad, to 1, good."""
    return f"rgb{tuple(round(float(np.interp(goodness, [0, 0.5, 1], band))) for band in _BAD_TO_GOOD.T)}"


def show_grids(grids: list[HeatMap], key: str, sentences: bool = False) -> str | None:
    """Side by side as far as they fit. With `sentences`, notes are long and one grid takes the full width.

    Returns the `choice` of the cell that was just clicked.
    """
    component = st.components.v2.component("grids", html='<div class="grids"></div>', css=_CSS, js=_JS)
    shown = {"grids": [asdict(grid) for grid in grids], "sentences": sentences}
    return component(data=shown, key=key, on_chosen_change=lambda: None).chosen
