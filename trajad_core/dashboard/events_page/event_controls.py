"""The Events page's preset and thresholds, which are kept with the data set."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from trajad_core.dashboard import actions
from trajad_core.events.settings import GROUPS, PRESETS
from trajad_core.services.findings import event_settings, use_event_settings
from trajad_core.services.opened import Data

PRESET_LABELS = {"coastal": "Coastal", "open_sea": "Open sea"}


def preset_switch(data: Data) -> None:
    def save(name: str | None) -> None:
        if name:
            use_event_settings(data.id, PRESETS[name])

    settings = event_settings(data.id)
    saved = next((name for name in PRESETS if PRESETS[name] == settings), None)
    st.segmented_control(
        "Preset",
        list(PRESETS),
        default=saved,
        format_func=PRESET_LABELS.__getitem__,
        label_visibility="collapsed",
        **actions.on_edit("event_preset", saved, save, is_shared=True),
    )


def threshold_editor(data: Data) -> None:
    def save(name: str, value: float) -> None:
        # Read afresh: another tab may have changed other thresholds since this one was drawn.
        use_event_settings(data.id, replace(event_settings(data.id), **{name: value}))

    settings = event_settings(data.id)
    with st.popover("Thresholds", icon=":material/tune:"), st.container(width=660):
        st.caption(
            "Coastal suits shore receivers; Open sea suits satellites, with hours between reports. "
            "A change applies at once and is kept with this data set. Choose a preset to undo all changes."
        )
        for tab, group in zip(st.tabs(list(GROUPS)), GROUPS.values(), strict=True):
            columns = tab.columns(2)
            for n, setting in enumerate(group):
                number: Any = type(setting.default)
                value = number(getattr(settings, setting.name))
                columns[n % 2].number_input(
                    setting.label,
                    *map(number, setting.range),
                    value=value,
                    step=number(1 if number is int else 0.1 if value < 5 else 1 if value < 100 else 10),
                    format="%d" if number is int else "%g",
                    help=setting.help,
                    **actions.on_edit(
                        f"event_{setting.name}", value, partial(save, setting.name), is_shared=True
                    ),
                )
