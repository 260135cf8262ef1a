"""Starting, following and resuming the study, and what it recommends."""

from functools import partial

import streamlit as st

from trajad_core.dashboard import actions, tab_jobs
from trajad_core.dashboard.text import plain
from trajad_core.dashboard.train_page.training import choose_leaving_out, is_training, start_training
from trajad_core.errors import TrajadError
from trajad_core.services import jobs
from trajad_core.services.opened import Data, kept
from trajad_core.study.advice import recommend, zipped
from trajad_core.study.results import StudyResults
from trajad_core.study.running import Study

PHASES = {
    "1. Diagnostic points": "Lays sets of 25, 100 and 400 landmarks over your waters, in six ways.",
    "2. Representations": "Describes each trajectory by how it passes those landmarks, in four ways.",
    "3. Selection": "Keeps the descriptions that best tell your traffic from random tracks.",
    "4. Detectors": "Trains every detector, counts its false alarms, and plants manoeuvres for it to find.",
}


@kept()
def _study(data: Data) -> Study:
    return Study(data.trajectories)


def _follow_study(job_id: str) -> bool:
    """Show its progress in every tab, or once how it fell short. True while it runs."""
    if (job := jobs.find(job_id)) and job.running:
        tab_jobs.show_progress(job, "study")
        return True
    if job:
        jobs.forget(job)
        tab_jobs.result_or_notice(
            job, "Stopped. What was finished is kept, and the study carries on from there."
        )
    return False


def study_controls(data: Data) -> StudyResults | None:
    """The page's heading and buttons. Returns the fullest finished study, if any."""
    heading = st.container(horizontal=True, vertical_alignment="center")
    title = heading.container(gap=None)
    title.subheader("Which setting suits this traffic?", anchor=False)
    with heading:
        choose_leaving_out(data)
    running = _follow_study(job_id := f"study-{data.id}")
    try:
        study = _study(data)
        results = study.finished(full=True) or study.finished(full=False)
    except TrajadError as error:  # trained detectors can still be compared
        st.info(plain(error))
        return None
    title.caption(
        results.scope if results else "The paper's experiment, run on your data. It needs no labels."
    )

    def start(full: bool) -> None:
        jobs.start(partial(study.run, full), job_id)

    def button(full: bool, name: str, help_: str) -> None:
        heading.button(
            f"{'Resume' if study.is_begun(full) and not running else 'Run'} {name}",
            key="full_study" if full else "quick_study",
            type="secondary" if full else "primary",
            icon=":material/play_arrow:",
            help=help_,
            disabled=running,
            on_click=start,
            args=(full,),
        )

    if not results:
        button(False, "the quick study", "Under a minute: one draw of each set of points, and one σ.")
    if not (results and results.full):
        button(True, "the full grid", "A few minutes: five draws, three σ, and the evolved networks too.")
    if results:
        with heading:
            actions.download(
                "Download CSV",
                partial(zipped, results),
                "trajad-study.zip",
                "download_study",
                icon=":material/download:",
                help="Every table and every setting tried, as CSV files in one archive.",
            )
    return results


def show_phases() -> None:
    for column, (phase, what) in zip(st.columns(len(PHASES), border=True), PHASES.items(), strict=True):
        column.markdown(f"**{phase}**  \n{what}")
    st.caption(
        "You get one recommended setting, and tables in which a click trains any other. "
        "The study runs in the background: leave this page, or stop it and resume later."
    )


def show_advice(data: Data, results: StudyResults) -> None:
    cards = {"Recommended": recommend(results)}
    if (best := recommend(results, paper_only=True)).settings != cards["Recommended"].settings:
        cards["Best of the paper's methods"] = best
    for column, (label, advice) in zip(st.columns(len(cards), border=True), cards.items(), strict=True):
        first = label == "Recommended"
        with column, st.container(gap="xsmall"):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                badge = f":{'blue' if first else 'gray'}-badge[{label}]"
                st.markdown(f"{badge}  \n**{plain(advice.settings.title)}**", width="stretch")
                key, look = ("train_recommended", "primary") if first else ("train_paper_best", "secondary")
                if actions.button("Train and open the map", key, type=look, disabled=is_training()):
                    start_training(data, advice.settings)
            st.caption(plain(advice.why))
