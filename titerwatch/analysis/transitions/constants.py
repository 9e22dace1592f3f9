"""Every number that the detector is tuned by, with its unit and its reason.

`python -m benchmarks.accuracy.ablation` shows what is lost when a rule is switched off.
"""

from functools import lru_cache
from typing import NamedTuple

from titerwatch.analysis.batch import HOUR


class Constants(NamedTuple):
    # Equation 7
    window: int = 32  # blocks that a new one is compared with
    neighbours: float = 0.25  # share of the window that counts as nearest: the paper's k / L
    sampled: int = 24  # earlier distances that say what is usual
    usual: float = 0.8  # quantile of those, so that a few steps among them do not raise it
    threshold: float = 8.0  # usual distances that make a block new: about 5.5 SDs of white noise
    # Steps
    rest: int = 6  # blocks without progress that end a step
    pace: float = 0.15  # share of a step's pace that is still progress; at its inverse, another has begun
    abrupt: float = 4.0  # times what the tag changes anyway in as long a time; less is drift
    # Regimes
    hold: int = 10  # blocks for which a slope or scatter must last, on each side
    slope_threshold: float = 5.5  # times as far from the other side as from its own; a curve reaches 4
    pattern_threshold: float = 1.5  # the same, for readings about their trend; steady tags reach 1.3
    close: float = 0.06  # share of the scatter within which readings are as good as equal
    faint: float = 0.0005  # the same, as a share of the tag's range
    sudden: float = 0.7  # share of a change of slope that comes within two blocks; a curve bends slowly
    scatter_share: float = 0.01  # share of the tag's range; a smaller scatter or step does not show
    # What is too small to matter
    sensitivity: float = 1.0  # divides the next three
    least_share: float = 0.25  # share of the tag's usual large step; a bolus is about a tenth of a feed
    span_share: float = 0.08  # share of the tag's range; a tenth of it shows on a trend
    wander: float = 8.0  # times the median change over the shortest regime, which a random walk seldom makes
    digits: float = 2.5  # usual changes between readings; a last digit flickers by one or two
    clear: float = 15.0  # the same, for a step that is small beside the tag's others but no bolus
    repeats: int = 12  # times that a tag may make the same move; with more it is cycling, as in a dead band
    alike: float = 0.5  # share of a move's size within which its neighbours are that same move
    dilution: float = 0.08  # share of a measured level; a loop holds its tag closer than this
    margin: float = 1.5  # times the largest move that earlier batches made in passing
    unproven: float = 2.0  # times as clear, for a step that no earlier batch leads one to expect
    # Lengths of time, as shares of the batch
    finest: float = 1 / 16_000  # a shorter block adds work and nothing else: a minute in 12 days
    brief: float = 0.005  # start-up, and a dip or pulse that is undone; at most twice `inside`
    moment: float = 0.02  # the most that the next three may be, in a short batch
    together: float = 13 * 60.0  # seconds between moves that start as one
    inside: float = 45 * 60.0  # seconds; the same, while the first is still under way
    dropout: float = 20 * 60.0  # seconds for which a reading of exactly 0 may be a lost signal
    regime_share: float = 0.05  # the shortest regime; a step may take twice as long
    regime: float = 4.5 * HOUR  # seconds; the same in a long batch, where the slowest feeds take hours


CONSTANTS = Constants()


class Lengths(NamedTuple):
    """The constants' lengths of time, in rows."""

    brief: float
    together: float
    inside: float
    dropout: float
    shortest_regime: float
    longest_step: float

    @staticmethod
    @lru_cache
    def of(rows: float, step: float, c: Constants) -> "Lengths":
        """For a batch of `rows` rows that are `step` seconds apart."""
        moment = c.moment * rows
        regime = max(min(c.regime_share * rows, c.regime / step), c.hold)
        return Lengths(
            brief=max(min(c.brief * rows, 2 * c.inside / step), 2.0),
            together=max(min(c.together / step, moment), 2.0),
            inside=min(c.inside / step, moment),
            dropout=min(c.dropout / step, moment),
            shortest_regime=float(regime),
            longest_step=2.0 * regime,
        )
