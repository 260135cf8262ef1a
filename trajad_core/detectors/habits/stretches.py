"""Where along each trajectory its leading sign lies, and why."""

import numpy as np

from trajad_core import geo, ragged
from trajad_core.detectors.contract import Findings
from trajad_core.detectors.habits import reasons
from trajad_core.detectors.habits.comparison import Comparison
from trajad_core.detectors.habits.cues import CUES
from trajad_core.detectors.habits.motion import STEPS_PER_PROBE, STILL_KN
from trajad_core.detectors.habits.runs import Runs
from trajad_core.detectors.habits.signs import SIGNS
from trajad_core.detectors.habits.usual import Usual

EDGE_SHARE = 0.4  # the stretch grows while the evidence averages this share of its peak
LEAST_EDGE = 1.25  # just above the surprise of an ordinary probe
SECOND_REASON = 2.8  # the mean surprise at which a cue of another sort is mentioned too
OTHER_SIGNS_SHARE = 0.5  # a cue of another sign comes first only if it is twice as surprising
STANDS_OUT = 1.25  # a score that about a fifth of ordinary traffic reaches


def explain(here: Comparison, surprise: np.ndarray, salience: np.ndarray, score: np.ndarray) -> Findings:
    """From each cue's surprise at each probe, and each sign's salience for each trajectory."""
    motion, runs = here.motion, here.runs
    first, last = _locate(here, surprise, salience)
    half_s = STEPS_PER_PROBE * here.atlas.step_s / 2
    start_s = np.maximum(motion.time_s[first] - half_s, motion.time_s[runs.offsets[:-1]])
    end_s = np.where(last == runs.offsets[1:] - 1, motion.end_s, motion.time_s[last] + half_s)

    inside = Runs(ragged.offsets_of(last - first + 1))
    at = inside.index + inside.spread(first - inside.offsets[:-1])
    stretches = _figures(here, inside, at, (end_s - start_s) / 60)
    loudness = np.column_stack([inside.mean(cue[at]) for cue in surprise])
    of_sign = np.array([[cue in sign.cues for cue in CUES] for sign in SIGNS.values()])
    words = [cue.words for cue in CUES.values()]
    # Turning is no reason where the figures that the analyst gets to see do not bear it out.
    steady = [not (stretch.turns_more or stretch.doubles_back) for stretch in stretches]
    loudness[np.outer(steady, [each is reasons.turning for each in words])] = 0
    same_words = np.array([[one is other for other in words] for one in words])
    main = (loudness * np.where(of_sign[salience.argmax(axis=0)], 1, OTHER_SIGNS_SHARE)).argmax(axis=1)
    others = np.where(same_words[main], 0, loudness)
    second = np.where(others.max(axis=1) > SECOND_REASON, others.argmax(axis=1), main)
    reason = [
        reasons.sentence([words[cue](stretch) for cue in dict.fromkeys(cues)], high >= STANDS_OUT)
        for stretch, high, *cues in zip(stretches, score, main, second, strict=True)
    ]
    return Findings(score, start_s, end_s, reason, [list(SIGNS)[i] for i in salience.argmax(axis=0)])


def _locate(here: Comparison, surprise: np.ndarray, salience: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """First and last probe of the stretch round the leading sign's peak; close rivals help to widen it."""
    runs = here.runs
    evidence = np.array([sign.evidence(surprise) for sign in SIGNS.values()])
    leading = evidence[runs.spread(salience.argmax(axis=0)), runs.index]
    peak = ragged.argmax(runs.sum_around(leading * here.motion.mid_voyage, 2), runs.offsets)
    weights = np.exp(2 * (salience - salience.max(axis=0)))
    blend = (evidence * np.repeat(weights / weights.sum(axis=0), runs.counts, axis=1)).sum(axis=0)
    edge = np.maximum(EDGE_SHARE * runs.mean_around(blend, 2)[peak], LEAST_EDGE)
    return runs.best_stretch(blend - runs.spread(edge), peak)


def _figures(here: Comparison, inside: Runs, at: np.ndarray, minutes: np.ndarray) -> list[reasons.Stretch]:
    motion, runs, usual = here.motion, here.runs, Usual.of(here, at)
    starts = inside.offsets[:-1]
    first, last = at[starts], at[inside.offsets[1:] - 1]
    near = ~np.isnan(usual.course_deg)
    near_count = np.where(inside.mean(near) > 0.5, inside.sum(near), np.nan)

    def near_mean(values: np.ndarray) -> np.ndarray:
        return inside.sum(np.nan_to_num(values) * near) / near_count

    def course_deg(heading: np.ndarray) -> np.ndarray:
        return geo.course_deg(heading.real, heading.imag)

    speed_kn = motion.speed_kn[at]
    rising_kn = inside.sorted(speed_kn)
    outside = motion.under_way * motion.mid_voyage
    outside[at] = 0
    outside_weight = np.where(runs.sum(outside) > 2, runs.sum(outside), np.inf)
    heading = motion.heading[at]
    opposed = at[ragged.argmax(np.abs(heading) - (here.flow[at] * heading.conj()).real, inside.offsets)]
    chord_nm = geo.distance_nm(motion.lat[first], motion.lon[first], motion.lat[last], motion.lon[last])
    figures = {
        "minutes": minutes,
        "sailed_nm": inside.mean(speed_kn) * minutes / 60,
        "made_good_nm": chord_nm * inside.counts / np.maximum(inside.counts - 1, 1),
        "speed_kn": rising_kn[starts + inside.counts // 2],
        "still_share": inside.mean(speed_kn < STILL_KN),
        "low_kn": rising_kn[starts],
        "high_kn": rising_kn[starts + inside.counts - 1],
        "outside_kn": runs.sum(motion.speed_kn * outside) / outside_weight,
        "usual_low_kn": near_mean(usual.speed_low_kn),
        "usual_high_kn": near_mean(usual.speed_high_kn),
        "course_deg": course_deg(motion.heading[opposed]),
        "flow_deg": course_deg(here.flow[opposed]),
        "turned_deg": inside.sum(motion.swing_deg[at]),
        "net_turn_deg": inside.sum(motion.net_swing_deg[at]),
        "usual_turned_deg": near_mean(here.usual("swing_deg")[at]) * inside.counts,
        "nearest_track_nm": inside.max(usual.nearest_track_nm),
    }
    rows = np.column_stack(list(figures.values())).tolist()
    return [reasons.Stretch(here.timed, **dict(zip(figures, row, strict=True))) for row in rows]
