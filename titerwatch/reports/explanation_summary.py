"""The report's first screen: its answer, and what a reader must know before trusting that."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from titerwatch.analysis.baseline.constants import FEWEST_TO_JUDGE
from titerwatch.analysis.baseline.schedule import review_finished
from titerwatch.analysis.listing import listed, reasons_listed
from titerwatch.analysis.monitor.excursions import Excursion
from titerwatch.analysis.rootcause.evidence.findings import PLAIN, Finding
from titerwatch.analysis.rootcause.explanation import Explanation, Focus
from titerwatch.analysis.rootcause.features.leakage import COPY, OUTCOME
from titerwatch.analysis.rootcause.stories import Story
from titerwatch.reports import explanation_words as words
from titerwatch.reports.explanation_stories import Narrator

SMALL_GROUP = 5
EARLY_SAMPLE = 0.93
# With this share of the origins, one way of failing, or one order of events, is the rule.
MOSTLY = 0.75


@dataclass(frozen=True)
class FirstScreen:
    """`batch` tells of the batch that the report is about, and `ways` how the bad batches began to fail.

    `ways_lead` says that this is the answer, ahead of what the groups differ in. `note` says what was tested.
    """

    batch: list[str]
    ways: str
    ways_lead: bool
    groups: list[str]
    note: str
    left_out: list[str]
    warnings: list[str]

    @property
    def lines(self) -> list[str]:
        answers = [self.ways, *self.groups] if self.ways_lead else [*self.groups, self.ways]
        return [line for line in (*self.batch, *answers, self.note, *self.left_out) if line]


def first_screen(explanation: Explanation) -> FirstScreen:
    batch = []
    if explanation.focus:
        batch = _focus(explanation.focus, explanation)
    elif len(explanation.stories) == 1:
        narrator = Narrator(explanation.stories[0], explanation)
        batch = narrator.sentences() + _missing_steps(narrator) + narrator.outcome()
    left_out = [
        f"{noun} left out: {reasons_listed(exclusions)}."
        for noun, exclusions in (
            ("Batches", explanation.excluded),
            (
                "Columns",
                [each for each in explanation.excluded_columns if each.reason not in (OUTCOME, COPY)],
            ),
        )
        if exclusions
    ]
    warnings = [
        *_few_batches(explanation),
        *explanation.warnings,
        *_allowed_for(explanation),
        *_lost_inputs(explanation),
        *_early_outcomes(explanation),
    ]
    return FirstScreen(
        batch, *_ways(explanation), list(_groups(explanation)), _note(explanation), left_out, warnings
    )


def _focus(focus: Focus, explanation: Explanation) -> list[str]:
    narrator, outcome = Narrator(focus.story, explanation), explanation.outcome
    lines = narrator.sentences() + _missing_steps(narrator)
    if focus.resembles:
        lead = next(each.lead.feature for each in explanation.findings if each.reliable)
        alike = f"resembles the {focus.resembles.phrase} in what tells the groups apart"
        alike += f", which is first of all {words.subject(lead)} {lead.span.phrase}."
        if not focus.story.excursions and focus.story.baseline.ready:
            lines[0] = f"Batch {focus.story.case.name} had no excursion, and {alike}"
        elif not (
            focus.story.excursions and focus.resembles == explanation.good
        ):  # which would be no comfort
            lines.append(f"It {alike}")
    if forecast := focus.forecast:
        low, value, high = (
            words.amount(each, beside=forecast.upper - forecast.lower)
            for each in (forecast.lower, forecast.value, forecast.upper)
        )
        likely = f"{value} {explanation.outcome_unit}".strip() + f" (90% interval {low} to {high})"
        return [*lines, f"Its {outcome} is not in yet, but is likely to be {likely}."]
    return lines + (
        narrator.outcome() or [f"Its {outcome} is not in yet, and the history does not support a forecast."]
    )


def _missing_steps(narrator: Narrator) -> list[str]:
    """The usual steps that a batch lacked, as an excursion confirms, and those that came at such a time."""
    story, profile = narrator.story, narrator.story.case.profile
    if profile is None:
        return []
    verdicts = review_finished(profile, story.baseline.expected)
    missing, came, lacked = defaultdict(list), defaultdict(list), []
    for due in (each.expected for each in verdicts if each.kind == "missed" and each.expected):
        own = [each for each in story.excursions if each.variable in due.tags[:1]]
        if any(each.start - due.tolerance <= due.time <= story.until(each) for each in own):
            missing[due.tags[0]].append(narrator.moment(due.time))
            lacked.append(due)
    for found in (each.transition for each in verdicts if each.expected and each.transition):
        if any(abs(found.start - due.time) <= due.tolerance for due in lacked):
            came[found.tags[0]].append(narrator.moment(found.start))
    return [
        f"The usual step in {tag} {verb} at {listed(times)}."
        for verb, steps in (("was missing", missing), ("came", came))
        for tag, times in steps.items()
    ]


def _ways(explanation: Explanation) -> tuple[str, bool]:
    """How the bad batches began to fail, and whether that says more than what they differ in as a group."""
    ways, groups = explanation.ways, explanation.split.groups
    stories = [story for story in explanation.stories if story.baseline.ready]
    if len(explanation.stories) < 2 or not stories:
        return "", False
    bad = f"{len(stories)} {groups[1].phrase if len(groups[1].batches) == len(stories) else 'bad batches'}"
    if not ways:
        return f"Taken one at a time, none of the {bad} had an excursion.", False
    origins = [story.excursions[0] for way in ways for story in way]
    counts = [f"{len(way)} by {way[0].excursions[0].variable}" for way in ways]
    tally = ", ".join(counts + [f"{len(stories) - len(origins)} unexplained"] * (len(origins) < len(stories)))
    singly = f"Taken one at a time, the {bad} went off course"
    first = next((each for each in explanation.findings if each.reliable), None)
    if len(ways[0]) <= MOSTLY * len(origins):
        news = sum(_is_news(origin, first) for origin in origins)
        if news >= len(stories) / 2:
            return f"The {bad} failed in different ways: {tally}.", True
        after = ", mostly after that or as a part of it" * (news < (1 - MOSTLY) * len(origins))
        return f"{singly} in different ways{after}: {tally}.", False
    leading = [each.feature.variable for top in explanation.findings[:1] for each in (top.lead, *top.related)]
    if len(ways[0]) < len(stories) / 2 or origins[0].variable not in leading:
        return f"{singly} as follows: {tally}.", False
    example = Narrator(ways[0][len(ways[0]) // 2], explanation).sentences()[0]
    told = f"In {len(ways[0])} of the {bad}, the first thing to go off course was {origins[0].variable}"
    told_already = first is not None and first is explanation.findings[0] and _covers(first, ways[0])
    return f"{told}{f' ({tally})' * (len(ways) > 1)}. {example}", not told_already


def _is_news(origin: Excursion, first: Finding | None) -> bool:
    """An origin says nothing new if the whole group already differed by then, or in that very variable."""
    return first is None or (origin.start <= first.shown_by and origin.variable != first.variable)


def _covers(finding: Finding, way: Sequence[Story]) -> bool:
    """Whether the finding tells of these batches' origins, which it cannot if each came at its own time."""
    feature = finding.lead.feature
    middle = sum(feature.span.seconds) / 2
    during = all(each.excursions[0].start <= middle <= each.until(each.excursions[0]) for each in way)
    return during and feature.kind in PLAIN and feature.span.series != "batch"


def _groups(explanation: Explanation) -> Iterator[str]:
    if explanation.remedy:
        yield words.remedy_sentence(explanation.remedy, explanation.outcome, explanation.outcome_unit)
    for comparison in explanation.comparisons:
        odds = "" if comparison.too_few else f" ({words.chance(comparison.p_value)})"
        yield f"{words.verdict(comparison).removesuffix('.')}{odds}."
        reliable = [each for each in comparison.findings if each.reliable]
        for each in reliable[:1]:
            yield words.slope_sentence(each.lead, explanation.outcome, explanation.outcome_unit)
            yield words.peak(each.lead, comparison, explanation.cases)
        for each in reliable[1:4]:
            yield f"Also, {words.statement(each.lead)} ({words.chance(each.p_value)})."


def _note(explanation: Explanation) -> str:
    if not explanation.split.graded:
        return explanation.split.note
    outcome, target = explanation.outcome, explanation.comparisons[0].target
    note = (
        f"No threshold was given, so {outcome} was tested as a number; high and low serve to tell the result."
    )
    if target.allowance:
        note += f" Adjusted {outcome} allows for {target.allowance}."
    if target.outcome is not None and len(far := target.rows[np.isnan(target.outcome)]):
        names = listed([explanation.cases[row].name for row in far])
        note += f" The {outcome} of {names} is far from the rest, and does not count in the test."
    return note


def _allowed_for(explanation: Explanation) -> Iterator[str]:
    """What the allowance for known factors and for a drift hides."""
    for main in explanation.comparisons[:1]:
        allowance = main.target.allowance
        if allowance.drift:
            along = f"So did {listed(main.drifted)}; these data cannot tell whether that is the reason. "
            yield (
                f"Over the calendar, {explanation.outcome} drifted. {along * bool(main.drifted)}"
                "The findings are of what the drift leaves. To look into the drift, use review or --change."
            )
        unjudged = [story.case.name for story in explanation.stories if not story.baseline.ready]
        if allowance.within and unjudged:
            yield (
                f"Not judged one at a time, as fewer than {FEWEST_TO_JUDGE} good batches have the same "
                f"{' and '.join(allowance.within)}: {listed(unjudged)}."
            )


def _few_batches(explanation: Explanation) -> Iterator[str]:
    if not explanation.comparisons:
        yield f"Good and bad batches cannot be compared yet. {explanation.lacking}"
        return
    main = explanation.comparisons[0]
    smaller = min(main.good, main.bad, key=lambda group: len(group.batches))
    if main.too_few and (within := " and ".join(main.target.allowance.within)):
        yield (
            f"The groups are confounded with {within}, or small: too few good and bad batches have the same "
            f"{within} for any difference between them to be called reliable."
        )
    elif main.too_few:
        yield (
            f"Too few batches: with {len(main.good.batches)} against {len(main.bad.batches)}, no difference "
            "between the groups can be called reliable. Aim for five or more in each."
        )
    elif len(smaller.batches) < SMALL_GROUP:
        yield f"With only {len(smaller.batches)} {smaller.phrase}, a small difference is easily missed."


def _lost_inputs(explanation: Explanation) -> Iterator[str]:
    """Where the cause could lie in something that was not compared."""
    columns = explanation.excluded_columns
    if copies := [each.name for each in columns if each.reason == COPY]:
        yield (
            f"Left out for following {explanation.outcome} as closely as a copy would: {listed(copies)}. "
            "To use a column that is a measurement of its own, give --keep with its name."
        )
    if sparse := [each.name for each in columns if each.reason.endswith("missing")]:
        yield (
            f"Not compared, as too much is missing: {listed(sparse)}. "
            "If batches have different names for one tag, join them with --alias."
        )
    for tag, (low, high) in explanation.declared.ranges.items():
        qualities = {case.name: case.profile.quality.get(tag) for case in explanation.cases if case.profile}
        if left := [name for name, each in qualities.items() if each and each.left_range_at is not None]:
            yield f"In {listed(left)}, {tag} left its range of {low:g} to {high:g}. Such readings are unused."


def _early_outcomes(explanation: Explanation) -> Iterator[str]:
    taken = {}
    for case in explanation.cases:
        days, values = case.samples(explanation.outcome)
        if len(days) and values[-1] == case.outcome:
            taken[case.name] = float(days[-1])
    usual = median(taken.values() or [0.0])
    if early := [f"{name} (day {day:.3g})" for name, day in taken.items() if day < EARLY_SAMPLE * usual]:
        yield (
            f"The last {explanation.outcome} is usually from day {usual:.3g}, but is earlier for "
            f"{listed(early)}. That alone may put a batch in the wrong group; --outcomes gives final values."
        )
