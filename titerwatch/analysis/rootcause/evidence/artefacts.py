"""Differences that come of how the batches were measured, and not of how they ran.

Each rule lowers scores after a look at the groups. That cannot make a p-value too small.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from titerwatch.analysis.baseline.views import mean_present
from titerwatch.analysis.batch import Floats
from titerwatch.analysis.rootcause.evidence import permutation
from titerwatch.analysis.rootcause.evidence.target import Flags, Target
from titerwatch.analysis.rootcause.features import transitions
from titerwatch.analysis.rootcause.features.feature import EXTREMES, Feature
from titerwatch.analysis.rootcause.features.inline import MEASURES
from titerwatch.analysis.rootcause.features.offline import Sampled, offline_features
from titerwatch.analysis.rootcause.features.span import Span
from titerwatch.analysis.rootcause.features.table import Description
from titerwatch.analysis.rootcause.features.timeline import Timeline

RETIMED_SCORE = 3.0
# A curve may be this many times steeper between two samples than the line through them.
STEEPER = 2.0
# The steps of an on/off tag are no last digit, so a resolution counts up to this share of the tag's range.
COARSEST = 0.01


def without_artefacts(scores: Floats, described: Description, target: Target) -> Floats:
    features, limits = described.readable.features, np.abs(scores)
    if described.timeline:
        limits[_retimed(features, limits) | _unresolved(described, described.timeline, target)] = 0.0
        limits = _confirmed(features, limits, set(described.timeline.windows(1)))
    alike = {name: _sampled_alike(sampled, target) for name, sampled in described.offline.items()}
    fair = dict(offline_features(alike, described.inputs.measurements, windows=True))
    if columns := [column for column, each in enumerate(features) if each in fair]:
        values = np.array([fair[features[column]] for column in columns]).T
        values[np.isnan(described.readable.values[:, columns])] = np.nan
        limits[columns] = np.clip(
            permutation.scores(values, target) * np.sign(scores[columns]), 0.0, limits[columns]
        )
    return limits * np.sign(scores)


def _confirmed(features: tuple[Feature, ...], scores: Floats, windows: set[Span]) -> Floats:
    """A step that some batches lack counts for no more than its tag's measures at that time.

    Whether a step is detected can hang on another tag, or on what its own tag does days later.
    """
    measures, scores = defaultdict(list), scores.copy()
    for each, score in zip(features, scores, strict=True):
        if each.span in windows:
            # A step just before a window shows in that window.
            early = each.span.start - (each.span.end - each.span.start) / 4
            measures[each.variable].append((replace(each.span, start=early), score))
    for column, each in enumerate(features):
        if each.kind in transitions.COUNTS:
            then = (score for span, score in measures[each.variable] if span.overlaps(each.span))
            scores[column] = min(scores[column], max(then, default=0.0))
    return scores


def _retimed(features: tuple[Feature, ...], scores: Floats) -> Flags:
    """The features of phases, or of the whole batch, that start or end at different times in the groups.

    After a late feed, any tag that trends seems to differ in that phase, only because it is read later.
    Its windows of time, where it has any, show whether it really does.
    """
    last = max((each.span.number for each in features if each.span.series == "phase"), default=0)
    retimed = set()
    for feature, score in zip(features, scores, strict=True):
        if feature.kind in (transitions.TIME, transitions.PRESENCE) and score >= RETIMED_SCORE:
            retimed |= {("phase", feature.span.number), ("phase", feature.span.number + 1)}
        elif feature.kind == transitions.STEP_DURATION and score >= RETIMED_SCORE:
            retimed.add(("step", feature.span.number))
        elif feature.kind == transitions.LENGTH and score >= RETIMED_SCORE:
            retimed |= {("phase", last), ("batch", 0)}
    windowed = {each.variable for each in features if each.span.series == "window"}
    return np.array(
        [
            (each.span.series, each.span.number) in retimed
            and each.variable in windowed
            and each.kind in MEASURES
            and (each.kind not in EXTREMES or each.span.series != "batch")
            for each in features
        ],
        dtype=bool,
    )


def _unresolved(described: Description, timeline: Timeline, target: Target) -> Flags:
    """The features in which the groups differ by less than half of the tag's last digit, or its flicker."""
    profiles = [profile for profile in timeline.profiles if profile]
    digit = {}
    for tag in described.inputs.tags:
        having = [(each, each.mean[:, each.tags.index(tag)]) for each in profiles if tag in each.tags]
        span = np.fmax.reduce([np.fmax.reduce(mean) - np.fmin.reduce(mean) for _, mean in having])
        digit[tag] = min(np.median([each.quality[tag].resolution for each, _ in having]), COARSEST * span)
    floors = np.zeros(len(described.readable.features))
    for column, each in enumerate(described.readable.features):
        if each.kind == "slope":
            floors[column] = digit[each.variable] / 2 / (each.span.end - each.span.start or 1.0)
        elif each.kind in (*MEASURES, transitions.SIZE):
            floors[column] = digit[each.variable] * (1.5 if each.kind in EXTREMES else 0.5)
    return np.abs(target.gap(described.readable.values)) < floors


def _sampled_alike(sampled: Sampled, target: Target) -> Sampled:
    """The lab values less all that the groups' sampling hours could explain, with no sample missed."""
    values, usual = sampled.values.T, mean_present(sampled.values.T)
    slopes = np.abs(np.diff(usual) / np.diff(mean_present(sampled.taken.T)))
    steepest = np.fmax(np.r_[0.0, slopes], np.r_[slopes, 0.0])
    reach = STEEPER * steepest * np.abs(target.gap(sampled.taken.T))
    moved = values.copy()
    moved[target.rows] -= np.outer(target.badness, np.nan_to_num(np.clip(target.gap(values), -reach, reach)))
    filled = np.where(np.isnan(moved), mean_present(moved), moved)
    second = sampled.second and _sampled_alike(sampled.second, target)
    return replace(sampled, taken=sampled.times[:, None] + 0 * filled.T, values=filled.T, second=second)
