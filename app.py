"""Navigation and page set-up."""

import streamlit as st

from trajad_core.dashboard import shell


def main() -> None:
    # Before the navigation, which would otherwise have the browser fetch a page's icon from Google.
    st.set_page_config(page_icon=shell.LOGO, layout="wide")
    pages = [
        st.Page("pages/data.py", title="Data", icon=":material/database:"),
        st.Page("pages/train.py", title="Train", icon=":material/tune:"),
        st.Page("pages/map.py", title="Map", icon=":material/map:", default=True),
        st.Page("pages/review.py", title="Review", icon=":material/rate_review:"),
        st.Page("pages/events.py", title="Events", icon=":material/crisis_alert:"),
        st.Page("pages/ships.py", title="Ships", icon=":material/directions_boat:"),
        st.Page("pages/compare.py", title="Compare", icon=":material/compare_arrows:"),
        st.Page("pages/workspace.py", title="Workspace", icon=":material/folder_open:"),
    ]
    shell.show(st.navigation(pages, position="top"))


if __name__ == "__main__":
    main()
