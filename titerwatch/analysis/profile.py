"""A batch reduced to what comparisons across batches need, so that its raw samples are read once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from titerwatch.analysis.batch import Clock, Floats
from titerwatch.analysis.recipe_steps import RecipeStep
from titerwatch.analysis.transitions.results import Division, Transition

MAX_BLOCKS = 4096
# A tag or batch with a larger share of its samples missing cannot say what happened.
MAX_MISSING = 0.3


@dataclass(frozen=True)
class Quality:
    """One tag's data quality: the share that was missing, and how many samples were replaced.

    `noise`, `resolution` and `usual_change` are in the tag's unit, as `signal.noise.Changes` defines them.
    `left_range_at` is when it first stayed outside its declared range.
    """

    missing: float
    spikes: int
    filled: int
    noise: float = 0.0
    resolution: float = 0.0
    usual_change: float = 0.0
    left_range_at: float | None = None


@dataclass(frozen=True)
class BatchProfile:
    """Cleaned values in at most `MAX_BLOCKS` equal blocks of time, centred on `time`.

    `mean`, `spread` (the SD within a block), `lowest` and `highest` are (blocks, tags), and NaN where a block
    has no data.
    `step` is the time between samples. A short batch has a sample in each block, and a spread of 0.
    """

    name: str
    clock: Clock
    tags: tuple[str, ...]
    units: Mapping[str, str]
    step: float
    duration: float
    time: Floats
    mean: Floats
    spread: Floats
    lowest: Floats
    highest: Floats
    quality: Mapping[str, Quality]
    division: Division
    steps: tuple[RecipeStep, ...] = ()

    @property
    def landmarks(self) -> tuple[Transition | RecipeStep, ...]:
        """All that the batch can be aligned on."""
        return (*self.division.transitions, *self.steps)

    def outline(self) -> "BatchProfile":
        """Without its blocks."""
        time, none = self.time[:0].copy(), self.mean[:0].copy()
        return replace(self, time=time, mean=none, spread=none, lowest=none, highest=none)
