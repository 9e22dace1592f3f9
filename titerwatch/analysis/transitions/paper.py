"""Phase division as printed in section 2.2.2 of the paper: a transition is where d(xₜ) > δ.

Equation 7 is taken over all tags together, in their own units.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from titerwatch.analysis.batch import Batch, Floats
from titerwatch.analysis.signal.declared import DeclaredTags
from titerwatch.analysis.signal.spacing import bridged
from titerwatch.analysis.signal.stream import CleanRows
from titerwatch.analysis.transitions.knn import distance_among, knn_distance, window_distance
from titerwatch.analysis.transitions.parameters import PhaseParameters, paper_window
from titerwatch.analysis.transitions.results import Choices, Division, Move, Transition, phases_between
from titerwatch.errors import InputError

# The paper gives no δ. Unless one is set, it is this many times the batch's median distance.
THRESHOLD_MEDIANS = 3.0
_SHARE_TO_BE_NAMED = 0.1


def divide_as_printed(
    batch: Batch, parameters: PhaseParameters, declared: DeclaredTags
) -> tuple[Division, Floats]:
    """A cleaned batch's division, and each row's distance in a window centred on it."""
    (half_window, k), time = paper_window(parameters), batch.time
    if k >= len(time):
        raise InputError(
            f"Batch {batch.name} has {len(time)} samples, too few for k = {k}. "
            "Set a smaller half_window and k, or use the default method."
        )
    columns = {
        tag: bridged(column)
        for tag, column in zip(batch.tags, batch.values.T, strict=True)
        if tag not in declared.without_transitions and not np.isnan(column).all()
    }
    rows = np.column_stack([*columns.values()] or [np.zeros(len(time))])
    distance = knn_distance(rows, half_window, k)
    threshold = parameters.threshold or THRESHOLD_MEDIANS * float(np.median(distance))
    transitions = []
    edges = np.flatnonzero(np.diff(distance > threshold, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2):
        before, after = rows[max(0, first - k) : first + 1], rows[stop - 1 : stop + k]
        moves = _moves([*columns], batch.units, np.median(before, axis=0), np.median(after, axis=0))
        strength = float(distance[first:stop].max())
        transitions.append(Transition(float(time[first]), float(time[stop - 1]), strength, moves))
    phases = phases_between(transitions, float(time[0]), float(time[-1]))
    choices: Choices = {"method": "paper", "half_window": half_window, "k": k, "threshold": threshold}
    return Division(tuple(transitions), phases, choices), distance


class PaperDetector:
    """The same on a running batch, against the 2L rows before each. Judging begins after k rows."""

    def __init__(
        self,
        tags: Sequence[str],
        units: Mapping[str, str],
        parameters: PhaseParameters,
        declared: DeclaredTags,
    ) -> None:
        parameters.require_live()
        half_window, self._k = paper_window(parameters)
        self._width, self._threshold = 2 * half_window, parameters.threshold or 1.0
        self._columns = [j for j, tag in enumerate(tags) if tag not in declared.without_transitions]
        self._tags, self._units = [tags[j] for j in self._columns], units
        self._window = np.empty((0, len(self._tags)))
        self._before = np.zeros(len(self._tags))
        self._calm_rows = self._k
        self.transitions: tuple[Transition, ...] = ()
        self.distance: Floats = np.empty(0)

    def update(self, rows: CleanRows) -> None:
        time, first = rows.time, len(self._window)
        self.distance = scores = np.zeros(len(time))
        if not (len(time) and self._tags):
            return
        # Until a tag first reports, it is taken to have had that value.
        held = pd.DataFrame(np.vstack([self._window, rows.values[:, self._columns]])).ffill().bfill()
        self._window, values = held.to_numpy()[-self._width :].copy(), held.fillna(0.0).to_numpy()
        scores[:] = window_distance(values, -self._width, -1, self._k, first=first) / self._threshold
        scores[: max(0, self._k - first)] = 0.0
        found, last = list(self.transitions), -1 - self._calm_rows
        for i in map(int, np.flatnonzero(scores > 1 - 1e-3)):
            # Taken alone, a row is rounded alike however the batch was split into calls.
            window, row = values[max(0, first + i - self._width) : first + i], values[first + i]
            scores[i] = distance_among(row, window, self._k) / self._threshold
            if scores[i] <= 1:
                continue
            # The distance wavers round the threshold as it crosses, so runs close together are one.
            if i - last > max(self._k // 10, 1):
                self._before = np.median(window[-self._k :], axis=0)
                found.append(Transition(float(time[i]), 0.0, 0.0, (), float(rows.known_at[i])))
            moves = _moves(self._tags, self._units, self._before, row)
            strength = max(found[-1].strength, float(scores[i]))
            found[-1], last = replace(found[-1], end=float(time[i]), strength=strength, moves=moves), i
        self.transitions, self._calm_rows = tuple(found), len(time) - 1 - last


def _moves(tags: Sequence[str], units: Mapping[str, str], before: Floats, after: Floats) -> tuple[Move, ...]:
    """The tags that make up the distance, the largest first."""
    moves = [Move(tag, float(before[j]), float(after[j]), units.get(tag, "")) for j, tag in enumerate(tags)]
    moves.sort(key=lambda move: (-abs(move.change), move.tag))
    return tuple(move for move in moves if abs(move.change) >= _SHARE_TO_BE_NAMED * abs(moves[0].change))
