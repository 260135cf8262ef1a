"""Where along each trajectory its leading sign lies, and why."""

import numpy as np

from trajad_core import geo, ragged
from trajad_core.ais.trajectories import Trajectories
from trajad_core.detectors.contract import Findings
from trajad_core.detectors.fixes import first_fix_from
from trajad_core.detectors.habits import reasons, tuning
from trajad_core.detectors.habits.atlas import FAR_NM
from trajad_core.detectors.habits.comparison import Comparison
from trajad_core.detectors.habits.fleet import Judgement
from trajad_core.detectors.habits.reported import reported_figures
from trajad_core.detectors.habits.runs import Runs
from trajad_core.detectors.habits.usual import Usual

FEWEST_FIXES = 5
SIGN_NAMES = list(tuning.SIGNS)
ALLOWANCES = np.array([[sign.allowance] for sign in tuning.SIGNS.values()])


def explain(trajectories: Trajectories, rows: np.ndarray, judgement: Judgement) -> Findings:
    """For the judged `rows` of some trajectories."""
    here, oddness = judgement.here, judgement.oddness
    first, peak, last = _locate(judgement)
    first_fix, last_fix = _fixes_between(trajectories, rows, here, first, last)
    inside = Runs(ragged.offsets_of(last - first + 1))
    at = inside.index + inside.spread(first - inside.offsets[:-1])

    cruise_kn, believed = here.motion.cruise_kn[first], here.runs.mean(here.motion.believed) > 0.5
    figures = reported_figures(
        trajectories, rows, first_fix, last_fix, here.atlas.step_s, cruise_kn, believed
    )
    figures |= _beside_others(here, inside, at, peak) | {"cruise_kn": cruise_kn}
    # Other signs are named too if they stand out, and do so on this very stretch.
    shows = np.array([inside.mean(each[at]) for each in judgement.evidence]) > ALLOWANCES
    named = (shows & (oddness >= tuning.STANDS_OUT)) | (oddness == oddness.max(axis=0))
    order = np.argsort(-np.where(named, oddness, -np.inf), axis=0).T.tolist()

    reason: list[str] = []
    sign: list[str | None] = []
    each_trajectory = zip(*(column.tolist() for column in figures.values()), strict=True)
    for row, (values, count) in enumerate(zip(each_trajectory, named.sum(axis=0).tolist(), strict=True)):
        stretch = reasons.Stretch(here.timed, **dict(zip(figures, values, strict=True)))
        signs = [reasons.CORRUPT] if stretch.corrupt else [SIGN_NAMES[each] for each in order[row][:count]]
        reason.append(reasons.sentence(stretch, signs, judgement.score[row] >= tuning.STANDS_OUT))
        sign.append(signs[0])
    start_s, end_s = trajectories.time_s[[first_fix, last_fix]]
    return Findings(judgement.score, start_s, end_s, reason, sign, figures)


def _locate(judgement: Judgement) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first, oddest and last probe of the stretch round the leading sign's peak. Rivals widen it."""
    runs, evidence, oddness = judgement.here.runs, judgement.evidence, judgement.oddness
    leading = evidence[runs.spread(oddness.argmax(axis=0)), runs.index]
    peak = ragged.argmax(runs.sum_around(leading, 2), runs.offsets)
    weights = np.exp((oddness - oddness.max(axis=0)) / (2 * tuning.SOFTNESS))
    blend = (evidence * np.repeat(weights / weights.sum(axis=0), runs.counts, axis=1)).sum(axis=0)
    edge = np.maximum(tuning.EDGE_SHARE * runs.mean_around(blend, 2)[peak], 1)
    probe_s = tuning.STEPS_PER_PROBE * judgement.here.atlas.step_s
    reach = min(tuning.LONGEST_PROBES, max(tuning.LONGEST_STRETCH_S / probe_s - 1, 0) // 2)
    first, last = runs.best_stretch(blend - runs.spread(edge), peak, int(reach))
    return first, peak, last


def _fixes_between(
    trajectories: Trajectories, rows: np.ndarray, here: Comparison, first: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last report of each stretch, which has two at least."""
    half_s = tuning.STEPS_PER_PROBE * here.atlas.step_s / 2
    start_s = here.motion.time_s[first] - half_s
    end_s = here.motion.time_s[last] + np.where(last == here.runs.offsets[1:] - 1, 2 * half_s, half_s)
    first_fix, last_fix = (first_fix_from(trajectories, time_s, rows) for time_s in (start_s, end_s))
    last_fix -= trajectories.time_s[last_fix] > end_s
    # Among sparse reports, a turn or a change of speed shows only together with the reports on either side.
    widened = last_fix - first_fix + 1 < FEWEST_FIXES
    first_fix, last_fix = first_fix - widened, last_fix + widened
    earliest, latest = trajectories.offsets[rows], trajectories.offsets[rows + 1] - 1
    return np.clip(first_fix, earliest, latest - 1), np.clip(last_fix, earliest + 1, latest)


def _beside_others(here: Comparison, inside: Runs, at: np.ndarray, peak: np.ndarray) -> dict[str, np.ndarray]:
    motion, usual = here.motion, Usual.of(here, peak)
    course_deg = geo.course_deg(motion.east[at], motion.north[at])
    flow_deg = geo.course_deg(here.flow_east[at], here.flow_north[at])
    # Of the probe with the median angle to the flow, so that the words hold for half the stretch or more.
    off_deg = np.abs(geo.wrap_deg(course_deg - flow_deg))
    median_deg = inside.sorted(off_deg)[inside.offsets[:-1] + (inside.counts - 1) // 2]
    typical = ragged.argmax(-np.abs(off_deg - inside.spread(median_deg)), inside.offsets)
    one_way = np.hypot(here.flow_east[at[typical]], here.flow_north[at[typical]]) > 0.5
    farthest_nm = inside.max(here.nearest_nm[at])
    return {
        "usual_low_kn": usual.speed_low_kn,
        "usual_high_kn": usual.speed_high_kn,
        "course_deg": course_deg[typical],
        "flow_deg": np.where(one_way, flow_deg[typical], np.nan),
        "off_routes_nm": np.where(farthest_nm < FAR_NM / 2, farthest_nm * here.atlas.scale, np.nan),
        "among_routes": inside.mean(here.nearest_nm[at] < tuning.NEAR_NM) > 0.5,
    }
