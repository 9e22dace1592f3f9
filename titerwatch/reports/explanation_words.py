"""Results as plain sentences. They say what went with what, and never what caused what."""

import math
from collections.abc import Sequence

import numpy as np

from titerwatch.analysis.case import Case
from titerwatch.analysis.rootcause.comparison import Comparison
from titerwatch.analysis.rootcause.evidence.difference import Difference
from titerwatch.analysis.rootcause.evidence.findings import Evidence
from titerwatch.analysis.rootcause.features import transitions
from titerwatch.analysis.rootcause.features.feature import EXTREMES, Feature
from titerwatch.analysis.rootcause.features.timeline import MOST_WINDOWS
from titerwatch.analysis.rootcause.groups.allowance import SHUFFLES
from titerwatch.analysis.rootcause.groups.remedy import Remedy

# Each kind's subject, and its words for less and for more.
_PLAIN = ("{}", "lower", "higher")
_WORDS = {
    "level": _PLAIN,
    "value": _PLAIN,
    "second value": ("{} in the second sample", "lower", "higher"),
    "variability": ("the variability (SD) of {}", "lower", "higher"),
    "noise": ("the short-term noise (SD) of {}", "lower", "higher"),
    transitions.TIME: ("the step in {}", "earlier", "later"),
    transitions.SIZE: ("the step in {}", "smaller", "larger"),
    transitions.DURATION: ("the time taken", "shorter", "longer"),
    transitions.STEP_DURATION: ("the time taken", "shorter", "longer"),
    transitions.LENGTH: ("the time taken", "shorter", "longer"),
    transitions.EXTRA: ("the number of extra steps in {}", "lower", "higher"),
    transitions.PRESENCE: ("the step in {}", "rarer", "more common"),
}


def amount(value: float, unit: str = "", beside: float | None = None) -> str:
    """Three significant digits, or as many decimals as show a difference of `beside` to two."""
    if not math.isfinite(value):
        return "–"
    decimals = 2 - _magnitude(value) if value else 0
    if beside and math.isfinite(beside):
        least = 1 - _magnitude(beside)
        decimals = least + (bool(value) and decimals - 1 > least)
    text = f"{value:.3g}" if decimals > 7 or abs(value) >= 1e12 else f"{value:z,.{max(decimals, 0)}f}"
    joint = "" if unit.split(" ")[0] == "%" else " × " if unit.startswith("10") else " "
    return f"{text.replace('-', '−')}{joint}{unit}".strip()


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def chance(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.{3 if p_value < 0.1 else 2}f}"


def odds(p_value: float) -> str:
    if p_value <= 5 / (SHUFFLES + 1):
        return "no more than 1 time in 1,000"
    return f"about 1 time in {1 / p_value:,.0f}" if p_value < 0.25 else f"{p_value:.0%} of the time"


def subject(feature: Feature) -> str:
    return _words(feature)[0].format(feature.variable)


def _words(feature: Feature) -> tuple[str, str, str]:
    return _WORDS.get(feature.kind, (f"the {feature.kind} of {{}}", "lower", "higher"))


def gap(feature: Feature, value: float) -> str:
    """The size of a difference. A share of a day or an hour reads better in the next unit down."""
    size, unit = abs(value), feature.unit
    for larger, smaller, ratio in (("days", "hours", 24), ("hours", "minutes", 60)):
        if unit == larger and size < 1:
            size, unit = size * ratio, smaller
    return amount(size, change_unit(unit), size)


def change_unit(unit: str) -> str:
    return "percentage points" if unit == "%" else unit


def statement(evidence: Evidence) -> str:
    """Such as "volume was 22 L lower in phase 4 (day 6.0 to 8.0): 1,703 L against 1,725 L"."""
    feature, change = evidence.feature, evidence.difference
    good, bad = change.reference, change.other
    more = change.value > 0
    if feature.kind in (transitions.PRESENCE, transitions.EXTRA):
        how = _words(feature)[1 + more]
        if feature.kind == transitions.PRESENCE or max(good.highest, bad.highest) == 1:
            counts = [f"{round(each.mean * each.count)} of {each.count}" for each in (bad, good)]
            what = (
                subject(feature)
                if feature.kind == transitions.PRESENCE
                else f"an extra step in {feature.variable}"
            )
            return f"{what} {feature.span.phrase} came in {counts[0]}, against {counts[1]}"
    elif feature.kind == transitions.SIZE:
        how = f"{gap(feature, change.value)} {_words(feature)[1 + (more == (good.mean >= 0))]}"
    else:
        how = f"{gap(feature, change.value)} {_words(feature)[1 + more]}"
    values = [position(feature, each.mean, change.value) for each in (bad, good)]
    if len(feature.unit) > 8:
        values = [value.removesuffix(feature.unit).rstrip(" ×") for value in values]
    return f"{subject(feature)} was {how} {feature.span.phrase}: {values[0]} against {values[1]}"


def slope_sentence(evidence: Evidence, outcome: str, unit: str) -> str:
    """Such as "Over 26 batches, titer was 0.12 g/L higher for each 10 L more (…)." Empty for two groups."""
    line, change, feature = evidence.slope, evidence.difference, evidence.feature
    if line is None or not math.isfinite(line.value + change.value) or not change.value:
        return ""
    step = 10.0 ** _magnitude(change.value)
    size, low, high = (step * each for each in (line.value, *line.interval))
    low, high = sorted(math.copysign(1, size) * each for each in (low, high))
    rise = f"{step:g} {change_unit(feature.unit)}".strip()
    return (
        f"Over {line.count} batches, {outcome} was {amount(abs(size), change_unit(unit), size)} "
        f"{'higher' if size > 0 else 'lower'} for each rise of {rise} in {subject(feature)} (95% interval "
        f"{amount(low, beside=size)} to {amount(high, beside=size)}; r = {line.correlation:.2f})."
    ).replace("r = -", "r = −")


def peak(evidence: Evidence, comparison: Comparison, cases: Sequence[Case]) -> str:
    """When the bad batches reached an extreme of the whole batch, if they did so at about the same time."""
    feature, axis, times = evidence.feature, evidence.feature.span.axis, []
    if feature.kind not in EXTREMES or feature.span.series != "batch":
        return ""
    for profile in (case.profile for case in cases if case.name in comparison.bad.batches):
        if profile and feature.variable in profile.tags:
            heights = profile.highest if feature.kind == EXTREMES[0] else -profile.lowest
            column = np.nan_to_num(heights[:, profile.tags.index(feature.variable)], nan=-np.inf)
            times.append(profile.time[column.argmax()])
    early, middle, late = axis(np.quantile(times, [0.25, 0.5, 0.75]))
    if late - early > (feature.span.end - feature.span.start) / MOST_WINDOWS:
        return ""
    return f"The {comparison.bad.phrase} reached it at about {axis.noun} {amount(middle)}."


def position(feature: Feature, value: float, beside: float) -> str:
    if feature.kind == transitions.TIME:
        return f"{feature.span.axis.noun} {amount(value, beside=beside)}"
    return amount(value, feature.unit, beside)


def interval(change: Difference, unit: str) -> str:
    low, high = change.interval
    if not math.isfinite(low):
        return "–"
    return f"{amount(low, beside=change.value)} to {amount(high, unit, change.value)}"


def verdict(comparison: Comparison) -> str:
    good, bad, target = comparison.good, comparison.bad, comparison.target
    allowing = f", allowing for {target.allowance}" if target.allowance else ""
    if first := next((each for each in comparison.findings if each.reliable), None):
        return f"In the {bad.phrase}, {statement(first.lead)} in the {good.phrase}{allowing}."
    if comparison.too_few:
        return (
            f"There are too few batches to compare as groups{allowing}: {len(good.batches)} "
            f"{good.name} and {len(bad.batches)} {bad.name}."
        )
    alike = f"The {bad.phrase} do not differ reliably from the {good.phrase}"
    return f"{alike} in anything that was compared{allowing}."


def remedy_sentence(remedy: Remedy, outcome: str, unit: str) -> str:
    change = remedy.change
    if change is None:
        return f"The values of {outcome} are labels, so the change has no t-test."
    before, after = change.reference, change.other
    means = (
        f"Mean {outcome} went from {amount(before.mean, unit, change.value)} in {before.count} batches "
        f"before the change to {amount(after.mean, unit, change.value)} in {after.count} after it."
    )
    if not math.isfinite(change.p_value):
        return f"{means} A t-test needs two or more batches on each side, and values that vary."
    sure = "is more than chance would give" if change.p_value < 0.05 else "could be chance"
    return (
        f"{means} The {'rise' if change.value > 0 else 'fall'} {sure} "
        f"(95% interval {interval(change, unit)}; Welch's t-test, {chance(change.p_value)})."
    )
