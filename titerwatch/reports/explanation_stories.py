"""A batch's story in sentences that can go into a deviation record as they are."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from titerwatch.analysis.baseline.constants import FEWEST_TO_JUDGE
from titerwatch.analysis.batch import DAY, HOUR, Clock
from titerwatch.analysis.listing import listed
from titerwatch.analysis.monitor.excursions import Excursion
from titerwatch.analysis.recipe_steps import time_in_step
from titerwatch.analysis.rootcause.explanation import Explanation
from titerwatch.analysis.rootcause.features.span import Axis
from titerwatch.analysis.rootcause.stories import Story
from titerwatch.reports.explanation_words import amount

# What began within this share of the batch after the origin, or during it, followed at once.
SOON = 0.02
# A batch that outlasts the good ones by this share is said to.
OVERRUN = 0.03
MOST_NAMED = 4


class Narrator:
    """Tells one story, in hours if the batch's file counts in hours, and otherwise on the report's axis."""

    def __init__(self, story: Story, explanation: Explanation) -> None:
        self.story, self._explanation = story, explanation
        profile, described = story.case.profile, explanation.described
        self._clock = profile.clock if profile else Clock(story.case.started, unit_seconds=DAY)
        self.axis = described.timeline.axis if profile and described.timeline else Axis("day", DAY)
        if self._clock.origin is None and self._clock.unit_seconds == HOUR:
            self.axis = Axis("hour", HOUR, self._clock.first)
        self._inputs = (*described.inputs.tags, *described.inputs.measurements)
        self.others = "good batches" if explanation.good else "other batches"

    def since_start(self, excursion: Excursion, time: float) -> float:
        """A lab sheet counts from the file's zero, and the tags from their first row."""
        return time - self.axis.origin * self.axis.scale * (excursion.kind == "lab")

    def times(self, excursion: Excursion) -> tuple[float, float]:
        start, end = excursion.start, self.story.until(excursion)
        return self.since_start(excursion, start), self.since_start(excursion, end)

    def labels(self, excursion: Excursion) -> list[str | float]:
        """Its start and end, as `phases` gives times."""
        return [self._clock.label(time) for time in self.times(excursion)]

    def moment(self, time: float, dated: bool = False) -> str:
        """Such as "20.0 h", or "day 4.25 (2026-03-05 14:30)"."""
        position = float(self.axis(time))
        forms = {"hour": f"{position:.1f} h", "minute": f"{position:.1f} min", "day": f"day {position:.2f}"}
        text = forms.get(self.axis.noun, f"{self.axis.noun} {position:.6g}")
        label, profile = self._clock.label(time), self.story.case.profile
        date = f"{datetime.fromisoformat(label):%Y-%m-%d %H:%M}" if isinstance(label, str) else ""
        step = time_in_step(profile.steps if profile else (), time, self._clock.in_seconds)
        return f"{text} ({', '.join(filter(None, (date, step)))})" if dated and (date or step) else text

    def lasting(self, length: float) -> str:
        unit = Axis.of(length) if self._clock.in_seconds else self.axis
        count = f"{length / unit.scale:.1f}".removesuffix(".0")
        return f"{count} {unit.unit}{'s' * (count != '1')}"

    def what(self, excursion: Excursion) -> str:
        return excursion.text.replace("good batches", self.others)

    def sentence(self, excursion: Excursion) -> str:
        start, end = self.times(excursion)
        began = self.moment(start, dated=True)
        if excursion.end is None:
            return f"From {began} to the end, {self.what(excursion)}."
        return f"At {began}, {self.what(excursion)}, for {self.lasting(end - start)}."

    def sentences(self) -> list[str]:
        """The origin, what followed at once, and what came later. The table has every excursion."""
        story, name = self.story, self.story.case.name
        if not any(len(story.case.times_of(each)) for each in story.baseline.variables or self._inputs):
            return [f"Batch {name} has too little data to be described."]
        if not story.baseline.ready:
            return [f"Batch {name} cannot be judged yet: that takes {FEWEST_TO_JUDGE} {self.others}."]
        none = f"Batch {name} had no excursion: no tag or lab value left the course of {self.others}."
        lines = self._course() if story.excursions else [none]
        if story.case.profile and story.case.profile.duration > (1 + OVERRUN) * self.length:
            end, judged = self.moment(story.case.profile.duration), self.moment(self.length)
            lines.append(f"It ran on to {end}, but {self.others} give nothing to judge it by after {judged}.")
        return lines

    def _course(self) -> list[str]:
        story, name, slack = self.story, self.story.case.name, SOON * self.length
        origin, *rest = story.excursions
        rest = [each for each in rest if each.start >= origin.start - slack]
        lines = [f"Batch {name}: {self.sentence(origin)[0].lower()}{self.sentence(origin)[1:]}"]
        firsts = {each.variable: each for each in reversed(rest) if each.variable != origin.variable}
        followers = sorted(firsts.values(), key=rest.index)
        if soon := [each for each in followers if each.start <= origin.start + slack]:
            delay = max(each.start for each in soon) - origin.start
            within = f"Within {self.lasting(delay)}" if delay > 0 else "At the same time"
            lines.append(f"{within}, {_in_words([_went(each) for each in soon])}.")
        if again := [each for each in rest if each.variable == origin.variable]:
            times = _in_words([self.moment(self.times(each)[0]) for each in again])
            lines.append(f"At {times}, {origin.variable} went off course again.")
        if later := [each for each in followers if each not in soon]:
            named = [f"{_went(each)} ({self.moment(self.times(each)[0])})" for each in later]
            lines.append(f"Later, {_in_words(named)}.")
        return lines

    def outcome(self) -> list[str]:
        explanation, value = self._explanation, self.story.case.outcome
        if not isinstance(value, float):
            return [] if value is None else [f"Its {explanation.outcome} was {value}."]
        text = f"Its {explanation.outcome} was {value:.4g} {explanation.outcome_unit}".rstrip()
        if usual := [case.outcome for case in self.story.baseline.cases if isinstance(case.outcome, float)]:
            text += f", where {self.others} had {amount(min(usual))} to {amount(max(usual))}"
        return [f"{text}."]

    @cached_property
    def length(self) -> float:
        """How much of the batch was judged."""
        return max(map(self.story.judged_until, self.story.baseline.variables))


def _went(excursion: Excursion) -> str:
    more = excursion.value > excursion.usual
    verbs = {"stuck": "stood still", "variability": "swung more" if more else "swung less"}
    return f"{excursion.variable} {verbs.get(excursion.kind, 'ran high' if more else 'ran low')}"


def _in_words(names: Sequence[str]) -> str:
    if 1 < len(names) <= MOST_NAMED + 1:
        return f"{', '.join(names[:-1])} and {names[-1]}"
    return listed(names, MOST_NAMED)
