"""What the pages say: users' text stays text, and a failure is shown as a sentence."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from trajad_core.errors import TrajadError
from trajad_core.words import left_to_right

_MARKUP = re.compile(r"([!-/:-@\[-`{-~])")
# Streamlit finds links, icons, emoji and arrows after it has undone the escapes. A joiner, which is
# invisible, breaks those patterns.
_AFTER_ESCAPES = re.compile(
    r"(?<=:)(?=[A-Za-z/+_-]|\d+:(?!\d))|(?<=@)|(?<=www)(?=\.)|(?<=[<>~-])(?=[->=])", re.I
)
JOINER = "\u2060"


def plain(text: object) -> str:
    """Text that shows as written wherever Streamlit reads Markdown: labels, captions, messages."""
    return _MARKUP.sub(r"\\\1", _AFTER_ESCAPES.sub(JOINER, left_to_right(str(text)))).replace("\n", "  \n")


UNEXPECTED = "Something went wrong that trajad did not expect. The details are in the terminal that runs it."


@contextmanager
def explained() -> Iterator[None]:
    """Shows bad input as its message. A fault of trajad's own passes, so that a test sees it."""
    try:
        yield
    except TrajadError as error:
        st.error(plain(error))


def show_uncaught(error: Exception) -> bool:
    """The server's last resort. Streamlit has already written the traceback to the terminal."""
    st.error(plain(error) if isinstance(error, TrajadError) else UNEXPECTED)
    return True


def callback(work: Callable[..., object]) -> Callable[..., None]:
    """For a widget's callback, which runs before the page. The page is drawn whether or not it succeeds."""

    def attempt(*args: Any) -> None:
        try:
            work(*args)
        except TrajadError as error:
            refuse(str(error))

    return attempt


def refuse(why: str) -> None:
    """Say why an action was not carried out, in this run or the next."""
    st.session_state["refusal"] = why


def show_refusal() -> None:
    if refusal := st.session_state.pop("refusal", None):
        st.toast(plain(refusal), icon=":material/error:", duration="long")
