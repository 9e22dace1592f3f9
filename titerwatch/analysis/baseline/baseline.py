"""The usual batch of a product, as alerts, reports and the console all see it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from statistics import median

import numpy as np
from numpy.typing import ArrayLike

from titerwatch.analysis.baseline import constants
from titerwatch.analysis.baseline.alignment import Landmarks
from titerwatch.analysis.baseline.course import at, without_each
from titerwatch.analysis.baseline.envelope import Envelope
from titerwatch.analysis.baseline.limits import fit_envelope
from titerwatch.analysis.baseline.schedule import Verdict, review_finished, schedule_of
from titerwatch.analysis.baseline.trace import Grid, Traces
from titerwatch.analysis.baseline.views import View, mean_present
from titerwatch.analysis.batch import DAY, Floats
from titerwatch.analysis.case import Case, Exclusion
from titerwatch.analysis.profile import MAX_MISSING, BatchProfile
from titerwatch.analysis.signal.declared import NOTHING_DECLARED, DeclaredTags, Role
from titerwatch.analysis.transitions.results import Expected


@dataclass(frozen=True)
class Baseline:
    """What good batches do. `cases` are those that count, and `configured` the schedule that the user gave.

    The schedule and the envelope are fitted when they are first needed.
    """

    cases: tuple[Case, ...]
    left_out: tuple[Exclusion, ...]
    declared: DeclaredTags
    configured: tuple[Expected, ...]

    @property
    def batches(self) -> tuple[str, ...]:
        return tuple(case.name for case in self.cases)

    @property
    def profiles(self) -> list[BatchProfile]:
        return [case.profile for case in self.cases if case.profile]

    @cached_property
    def units(self) -> Mapping[str, str]:
        tables = [case.offline.attrs.get("units", {}) for case in self.cases if case.offline is not None]
        tables += [profile.units for profile in self.profiles]
        return {name: unit for table in tables for name, unit in table.items()}

    @cached_property
    def expected(self) -> tuple[Expected, ...]:
        return schedule_of(self.profiles, self.configured)

    @cached_property
    def regimes(self) -> tuple[Expected, ...]:
        """The changes of regime that good batches have, such as a loop that starts."""
        return schedule_of(self.profiles, kind="regime")

    def warns(self, verdict: Verdict) -> bool:
        """Whether it is worth a warning: no good batch has had one like it, or the user stated the schedule.

        Measured tags wander, and the envelope knows how far. So their strays are left to it, as is their
        part in a transition that came.
        """
        found, due = verdict.transition, verdict.expected
        stated = self.configured and verdict.kind in ("missed", "early", "late")
        if not (fault := verdict.fault) or not (stated or fault not in self._usual_faults):
            return False
        whole = found is None and due in (*self.expected, *self.regimes)
        tags = found.tags if found else due.tags if due else ()
        return whole or not self.ready or any(self.role(tag) != "measured" for tag in tags)

    @cached_property
    def _usual_faults(self) -> frozenset[tuple[str, ...] | None]:
        return frozenset(v.fault for each in self.profiles for v in review_finished(each, self.expected))

    @cached_property
    def twins_parted(self) -> Mapping[frozenset[str], float]:
        """How far each pair of twin probes has moved apart in any good batch."""
        parted: dict[frozenset[str], float] = {}
        for profile in self.profiles:
            for pair in self.declared.twin_pairs(profile.tags, profile.units):
                one, other = (profile.mean[:, profile.tags.index(tag)] for tag in pair)
                if len(gaps := (one - other)[np.isfinite(one - other)]):
                    parted[frozenset(pair)] = max(
                        parted.get(frozenset(pair), 0), np.abs(gaps - gaps[0]).max()
                    )
        return parted

    @cached_property
    def length(self) -> float:
        return float(np.median([_length(case) for case in self.cases] or [0]))

    @cached_property
    def _fitted(self) -> tuple[Envelope | None, tuple[str, ...]]:
        """The envelope, and the freaks without which it was fitted again."""
        if (grid := self._grid()) is None:
            return None, ()
        qualities = [[each.quality[tag] for each in self.profiles if tag in each.tags] for tag in grid.tags]
        resolutions = np.array([median(each.resolution for each in own) for own in qualities])
        grid, traces = self._on_best_clock(grid)
        envelope = fit_envelope(grid, traces, resolutions)
        if not constants.FEWEST_TO_JUDGE <= np.sum(~envelope.faulty) < len(self.cases):
            return envelope, ()
        rest = Traces._make(each[~envelope.faulty] for each in traces)
        return fit_envelope(grid, rest, resolutions), tuple(compress(self.batches, envelope.faulty))

    @property
    def envelope(self) -> Envelope | None:
        """None unless enough batches share a tag or a lab value."""
        return self._fitted[0]

    @property
    def ready(self) -> bool:
        return self.envelope is not None

    @property
    def variables(self) -> tuple[str, ...]:
        return self.envelope.grid.variables if self.envelope else ()

    @property
    def unusual(self) -> tuple[str, ...]:
        """The good batches that are so far from the others that they do not shape the envelope."""
        return self._fitted[1]

    @property
    def false_alarm_rate(self) -> float:
        """The chance that a new good batch raises any process warning, from start to end.

        It may set a new record, as one of n + 1 batches must, or be a freak as some were. Or it may be
        merely unlucky, in a band or in an addition.
        """
        return (1 + len(self.unusual)) / (len(self.cases) + 1) + 2 * constants.RATE

    def role(self, variable: str) -> Role:
        if self.envelope and variable in self.envelope.grid.labs:
            return "measured"
        return self.declared.role(variable, self.units.get(variable, ""))

    def without(self, name: str) -> "Baseline":
        others = tuple(case for case in self.cases if case.name != name)
        return replace(self, cases=others) if name in self.batches else self

    def lean(self) -> "Baseline":
        """Fitted now, and rid of the batches' samples, which only `without` needs after that."""
        cases = tuple(replace(case, profile=case.profile and case.profile.outline()) for case in self.cases)
        lean = replace(self, cases=cases)
        fits = (name for name, each in vars(Baseline).items() if isinstance(each, cached_property))
        vars(lean).update({name: getattr(self, name) for name in fits})
        return lean

    def band(
        self, variable: str, time: ArrayLike, landmarks: Landmarks = ()
    ) -> tuple[Floats, Floats, Floats]:
        """(low, centre, high) to draw behind a batch with these landmarks: what is usual, or else NaN."""
        times = np.atleast_1d(np.asarray(time, dtype=float))
        if self.envelope is None or variable not in self.variables or variable in self.envelope.grid.carried:
            nothing = np.full(len(times), np.nan)
            return nothing, nothing, nothing
        envelope, column = self.envelope, self.variables.index(variable)
        course, grid = envelope.course, envelope.grid
        slots = grid.tick_of(grid.usual(times, landmarks))[None]
        tables = course.low, course.centre, course.high, envelope.bands[View("level")]
        low, centre, high, band = (at(table, slots)[0, :, column] for table in tables)
        return low - constants.UNUSUAL * band, centre, high + constants.UNUSUAL * band

    def _grid(self) -> Grid | None:
        profiles = self.profiles
        frames = [case.offline.select_dtypes("number") for case in self.cases if case.offline is not None]
        in_days = all(profile.clock.in_seconds for profile in profiles)
        tags = self._shared([profile.tags for profile in profiles])
        measured = self._shared([frame.columns[frame.notna().any()] for frame in frames if in_days])
        labs = tuple(name for name in measured if name not in tags)
        length = self.length
        if not (tags or labs) or not length:
            return None
        if not tags:
            return Grid((), labs, 1.0, length / constants.LAB_TICKS, length)
        step = float(np.median([profile.step for profile in profiles]))
        tick = step * max(round(np.median(np.diff(each.time)) / step) for each in profiles)
        totals = [tag for tag in tags if self.declared.role(tag, self.units.get(tag, "")) == "totaliser"]
        additions = tuple(
            (tags.index(tag), int((due.time - due.tolerance) / tick), int((due.time + due.tolerance) / tick))
            for tag in totals
            for due in self._reliable
            if tag in due.tags
        )
        carried = tuple(filter(self._is_carried_over, totals))
        return Grid(tags, labs, step, tick, length, additions=additions, carried=carried)

    def _is_carried_over(self, total: str) -> bool:
        """Whether the batches begin farther apart than the total moves in any of them."""
        columns = (each.mean[:, each.tags.index(total)] for each in self.profiles if total in each.tags)
        read = [own for column in columns if len(own := column[np.isfinite(column)])]
        return bool(read) and np.ptp([own[0] for own in read]) > max(map(np.ptp, read))

    def _on_best_clock(self, plain: Grid) -> tuple[Grid, Traces]:
        """What the control system states comes before what was detected.

        A second clock makes the watch wait, so it must be clearly better for half of the tags.
        """
        traces, tags = plain.traces_of(self.cases), len(plain.tags)
        anchors = tuple(each for each in self._reliable if each.moves and not {*each.tags} & {*plain.carried})
        others = (plain.by_steps(self.profiles), replace(plain, anchors=anchors)) if tags else ()
        best = plain, traces
        for grid in (each for each in others if each != plain):
            own = grid.retimed(traces, self.cases)
            gains = [_disagreement(own, column) / _disagreement(best[1], column) for column in range(tags)]
            if np.sum(np.less(gains, constants.ALIGNMENT_GAIN)) >= tags / 2:
                best = grid, own
        return best

    @property
    def _reliable(self) -> list[Expected]:
        return [each for each in self.expected if each.share >= constants.RELIABLE_SHARE]

    def _shared(self, names: Iterable[Iterable[str]]) -> tuple[str, ...]:
        counts = Counter(name for own in names for name in own if name not in self.declared.unlinked)
        return tuple(name for name, count in counts.items() if count >= constants.FEWEST_TO_JUDGE)


def _disagreement(traces: Traces, column: int) -> float:
    """A tag's mean distance from the other good batches."""
    mean = traces.mean[..., column, None].copy()
    offsets = mean - at(without_each(mean, traces.slots), traces.slots)
    return float(mean_present(np.abs(offsets).ravel()) + np.finfo(float).eps)


def fit_baseline(
    good: Sequence[Case], declared: DeclaredTags = NOTHING_DECLARED, expected: Sequence[Expected] = ()
) -> Baseline:
    """From the latest `good` batches that can say what is usual; they come oldest first."""
    lengths = [_length(case) for case in good]
    # The usual length is that at which most of the time was spent, so test batches have no say however many.
    ordered = np.sort([0.0, *lengths])
    usual = ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]
    reasons = {}
    for case, length in zip(good, lengths, strict=True):
        missing = [each.missing for each in case.profile.quality.values()] if case.profile else [0.0]
        if length < constants.SHORTEST_SHARE * usual or not length:
            reasons[case.name] = "it is far shorter than the others"
        elif min(missing, default=1.0) > MAX_MISSING:
            reasons[case.name] = f"{min(missing, default=1.0):.0%} of samples are missing"
    kept = [case for case in good if case.name not in reasons][-constants.MOST_BATCHES :]
    left_out = tuple(Exclusion(*each) for each in reasons.items())
    return Baseline(tuple(kept), left_out, declared, tuple(expected))


def _length(case: Case) -> float:
    if case.profile:
        return case.profile.duration
    return 0.0 if case.offline is None else float(np.nanmax([0, *case.offline.index])) * DAY
