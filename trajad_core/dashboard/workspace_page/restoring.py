"""The offer to mend a workspace whose database is damaged. It takes the place of every page."""

import streamlit as st

from trajad_core.dashboard import actions
from trajad_core.dashboard.text import plain
from trajad_core.workspace.backups import WorkspaceDamaged
from trajad_core.workspace.store import Workspace


def offer_to_restore(damage: WorkspaceDamaged) -> None:
    st.subheader("The workspace needs mending", anchor=False)
    st.error(plain(damage))
    lost = "Verdicts given since the backup are" if damage.backup else "Verdicts, notes and thresholds are"
    st.write(f"{lost} lost. Data sets and models stay, and the damaged file is kept beside the new one.")
    label = f"Restore the backup of {damage.backup}" if damage.backup else "Start anew"
    if actions.button(plain(label), "restore", type="primary"):
        Workspace.restore(damage.folder, damage.backup)
        st.rerun()
