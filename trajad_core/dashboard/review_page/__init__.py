"""The Review page.

It is one browser component that asks the server directly, and not through the tab's Streamlit session. So a
verdict is saved after a restart or a change of page, and keys, zoom and replay never wait for a rerun.
"""
