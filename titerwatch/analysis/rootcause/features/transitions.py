"""What the transitions say: when each came, how large it was, and which were missing or extra."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from titerwatch.analysis.baseline.alignment import Alignment
from titerwatch.analysis.baseline.matching import match
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.profile import BatchProfile
from titerwatch.analysis.rootcause.features.feature import Feature
from titerwatch.analysis.rootcause.features.timeline import Timeline
from titerwatch.analysis.transitions.results import Move, Transition

TIME = "transition time"
SIZE = "transition size"
PRESENCE = "transition presence"
AT_A_STEP = (TIME, SIZE, PRESENCE)
EXTRA = "extra transitions"
DURATION = "phase duration"
STEP_DURATION = "step duration"
LENGTH = "batch length"
# Whether a step was detected can hang on another tag, so these count for no more than measured features.
COUNTS = (PRESENCE, EXTRA)


def transition_features(timeline: Timeline, units: Mapping[str, str]) -> Iterator[tuple[Feature, Floats]]:
    """A transition's time belongs to the tag that leads it, and the batch's length to the time column.

    A phase's duration belongs to whichever of its two ends varies more.
    """
    axis, expected, profiles = timeline.axis, timeline.expected, timeline.profiles
    time_unit = f"{axis.unit}s"
    lengths = np.array([np.nan if profile is None else profile.duration for profile in profiles])
    sizes: dict[tuple[int, str], Floats] = defaultdict(lambda: lengths * np.nan)
    times: dict[tuple[int, str], Floats] = defaultdict(lambda: lengths * np.nan)
    extras: dict[tuple[int, str], Floats] = defaultdict(lambda: lengths * 0)
    leads: list[Counter[str]] = [Counter() for _ in expected]

    for row, profile in enumerate(profiles):
        if profile is None:
            continue
        found = profile.division.transitions
        retimed = Alignment(profile.landmarks, axis.steps).retimed
        for transition, placed, index in zip(found, retimed, match(retimed, expected), strict=True):
            moves = [move for move in transition.moves if move.tag in units and move.feature == "level"]
            if index is not None:
                leads[index].update(move.tag for move in moves[:1])
                for move in moves:
                    times[index, move.tag][row] = (
                        _halfway(profile, transition, move) + placed.start - transition.start
                    )
                    sizes[index, move.tag][row] = move.change
            elif moves and transition.kind == "step":
                extras[sum(each.time < placed.start for each in expected), moves[0].tag][row] += 1

    ends = {-1: (timeline.column, lengths * 0), len(expected): (timeline.column, lengths)}
    for index, counts in enumerate(leads):
        for tag, _ in counts.most_common(1):
            span, time = timeline.transition(index), times[index, tag]
            reached = np.isfinite(time) | (lengths > expected[index].time + expected[index].tolerance)
            ends[index] = tag, time
            yield Feature(tag, TIME, span, time_unit), axis(time)
            yield Feature(tag, PRESENCE, span), np.where(reached, np.isfinite(time), np.nan)
    for (index, tag), size in sorted(sizes.items()):
        if tag in expected[index].tags:
            yield Feature(tag, SIZE, timeline.transition(index), units[tag]), size
    for (index, tag), count in sorted(extras.items()):
        if index in timeline.phases and np.count_nonzero(count > 0) > 1:
            yield Feature(tag, EXTRA, timeline.phases[index]), count
    for index, span in timeline.phases.items():
        if expected and index - 1 in ends and index in ends:
            name, _ = max(ends[index], ends[index - 1], key=lambda end: np.nanstd(end[1]))
            yield Feature(name, DURATION, span, time_unit), (ends[index][1] - ends[index - 1][1]) / axis.scale
    for span in timeline.whole_steps:
        yield (
            Feature(timeline.column, STEP_DURATION, span, time_unit),
            np.diff(timeline.own[span])[:, 0] / axis.scale,
        )
    yield Feature(timeline.column, LENGTH, timeline.whole, time_unit), lengths / axis.scale


def _halfway(profile: BatchProfile, transition: Transition, move: Move) -> float:
    """When this tag was halfway through its move. The transition's own start may be another tag's."""
    first, last = np.searchsorted(profile.time, [transition.start, transition.end])
    rows = slice(max(first - 2, 0), last + 2)
    progress = (profile.mean[rows, profile.tags.index(move.tag)] - move.before) / (move.change or np.nan)
    known = np.isfinite(progress)
    if not (progress[known] >= 0.5).any():
        return transition.start
    return float(np.interp(0.5, np.maximum.accumulate(progress[known]), profile.time[rows][known]))
