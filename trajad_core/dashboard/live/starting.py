"""Starting a feed, or a replay, from the Data page."""

import streamlit as st

from trajad_core.dashboard import actions, state
from trajad_core.dashboard.server import listens_on_loopback_alone
from trajad_core.dashboard.text import plain
from trajad_core.errors import TrajadError
from trajad_core.services.watch import background, replay

ONLY_ON_LOOPBACK = (
    "Others can reach this server, so it opens no address on a visitor's word. "
    "Start a feed on the server with `trajad watch`; it shows on the Map all the same."
)


def offer_feed() -> None:
    with st.popover("Live feed", icon=":material/sensors:", key="feed_menu"):
        try:
            dataset_id = _ask_for_address() or _offer_replay()
        except TrajadError as error:
            st.error(plain(error))
            return
    if dataset_id:
        state.use_data(dataset_id)
        st.switch_page("pages/map.py")


def _ask_for_address() -> str | None:
    if not listens_on_loopback_alone():
        st.caption(ONLY_ON_LOOPBACK)
        return None
    address = st.text_input(
        "Your receiver's NMEA",
        key="feed_address",
        placeholder="tcp://127.0.0.1:10110",
        help="tcp://HOST:PORT connects to a server. udp://HOST:PORT listens on an address of this machine.",
    )
    name = st.text_input(
        "Add it to the data set", "Live", key="feed_name", help="It is made if there is none."
    )
    if actions.button("Start the feed", "start_feed", type="primary"):
        return background.start_feed(address.strip(), name)
    return None


def _offer_replay() -> str | None:
    st.caption(f"No receiver? Play the last day of the {replay.SAMPLE.title} sample as a feed.")
    if actions.button("Replay a day", "start_replay", icon=":material/replay:"):
        with st.spinner("Storing the days before it"):
            return background.start_replay()
    return None
