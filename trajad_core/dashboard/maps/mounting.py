"""Putting a component of our own on the page."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from trajad_core.dashboard.text import callback


def mount(component: Callable[..., Any], key: str, shown: Any, **acts: Any) -> Mapping[str, Any]:
    """The browser gets `shown` as `data.json`. What it sends under a name goes to the act of that name."""

    def receive(name: str) -> None:
        if acts[name] and (sent := st.session_state[key].get(name)):
            acts[name](sent)

    callbacks = {f"on_{name}_change": callback(partial(receive, name)) for name in acts}
    # As text: Streamlit would load pandas to learn that the lists are no tables.
    return component(data={"json": json.dumps(shown, default=vars)}, key=key, **callbacks)
