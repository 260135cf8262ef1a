"""The corner of the header that names what is open, with the choice of period."""

from datetime import date

import streamlit as st

from trajad_core.dashboard import actions, state
from trajad_core.dashboard.text import plain
from trajad_core.services.opened import usual_period, workspace
from trajad_core.store.period import Period
from trajad_core.words import count_text, days_text
from trajad_core.workspace.store import DatasetEntry

_ANY_DAY = (date(1970, 1, 1), date(2199, 12, 31))


def show_what_is_open() -> None:
    opened = st.session_state["open"]
    if not opened["data"]:
        return
    data = workspace().dataset(opened["data"])
    model = workspace().model(opened["model"]).name if opened["model"] else "no model yet"
    st.caption(f"**{plain(data.label)}**  \n{plain(model.replace(f' on {data.label}', ''))}", width="stretch")
    if len(data.days) > 1 or state.chosen_period():
        _choose_period(data)


def _choose_period(data: DatasetEntry) -> None:
    days, usual = list(data.days) or [date.today()], usual_period(data)
    period = state.chosen_period() or usual or Period.of_days(days[0], days[-1])
    open_days = sum(period.first_day <= day <= period.last_day for day in data.days)
    share = f" · {open_days:,} of {len(days):,} days" if open_days < len(data.days) else ""
    # A new key closes the popover, and drops what its fields held.
    key = f"{data.id}_{period.first_day}_{period.last_day}"
    label = days_text(period.first_day, period.last_day) + share
    with st.popover(label, icon=":material/date_range:", key=f"period_{key}", wrap=False):
        st.caption(
            f"This data set has reports on {count_text(len(data.days), 'day')}, "
            f"{days_text(days[0], days[-1])}. Every page shows the days chosen here, in UTC.",
            width=330,
        )
        with st.container(horizontal=True, width=330):
            first, last = (
                st.date_input(name, day, *_ANY_DAY, key=f"{name}_{key}", format="YYYY-MM-DD")
                for name, day in {"First day": period.first_day, "Last day": period.last_day}.items()
            )
        with st.container(horizontal=True, width=330):
            if actions.button("Open these days", "open_period", type="primary"):
                if any(first <= day <= last for day in data.days):
                    state.use_period(Period.of_days(first, last))
                    st.rerun()
                st.warning("There is no report from that first day to that last day.")
            st.button(
                "The latest" if usual else "All", key="reset_period", on_click=state.use_period, args=(None,)
            )
