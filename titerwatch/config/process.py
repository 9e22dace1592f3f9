"""`[outcome]`, `[[specification]]` and `[[expected]]`: what a good batch is, and what happens in one."""

import math
from typing import Self

from pydantic import Field, model_validator

from titerwatch.analysis.transitions.results import Expected
from titerwatch.config.base import Duration, Section


class OutcomeSettings(Section):
    """`name` is the lab measurement whose last value is the outcome. `thresholds` overrides by product.

    Where outcomes are labels, `good` and `bad` name the two to compare. `history` is the most batches that
    one batch is compared with. `within` names the reactor or the lots that reports allow for.
    """

    name: str = "titer"
    threshold: float | None = None
    thresholds: dict[str, float] = Field(default_factory=dict)
    higher_is_better: bool = True
    good: str | None = None
    bad: str | None = None
    within: list[str] = Field(default_factory=list)
    history: int = Field(default=100, ge=2, le=1000)

    def threshold_for(self, product: str | None) -> float | None:
        return self.thresholds.get(product or "", self.threshold)


class SpecificationSettings(Section):
    """The limits that a chart of the campaign review must stay within. One side may be left out."""

    name: str
    low: float | None = None
    high: float | None = None
    product: str | None = None

    @property
    def span(self) -> tuple[float, float]:
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high

    @model_validator(mode="after")
    def _is_a_span(self) -> Self:
        if not (self.span[0] < self.span[1] and any(map(math.isfinite, self.span))):
            raise ValueError(f"give {self.name!r} a low, a high or both, with the low under the high")
        return self


class ExpectedSettings(Section):
    name: str
    at: Duration
    tolerance: Duration = 7200.0
    tags: tuple[str, ...]
    product: str | None = None

    @property
    def expected(self) -> Expected:
        return Expected(self.name, self.at, self.tolerance, self.tags)
