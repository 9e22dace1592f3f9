"""The paper's functional features: each tag in each phase, as the coefficients of a fitted curve."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.profile import BatchProfile
from titerwatch.analysis.rootcause.features.bases import Basis, choose_bases
from titerwatch.analysis.rootcause.features.feature import Feature
from titerwatch.analysis.rootcause.features.inline import COVERED
from titerwatch.analysis.rootcause.features.span import Span
from titerwatch.analysis.rootcause.features.timeline import Timeline
from titerwatch.errors import InputError

# A tag's name and a phase's number, counted from 1.
BasisTable = Mapping[tuple[str, int], Basis]


@dataclass(frozen=True)
class BasisFit:
    """One tag in one phase. `coefficients` is (batches, count). `curve` is the reference batch's data."""

    tag: str
    span: Span
    basis: Basis
    given: bool
    reference: str
    time: Floats
    curve: Floats
    coefficients: Floats

    @property
    def fitted(self) -> Floats:
        return self.basis.design(len(self.curve)) @ self.basis.fit(self.curve)


def reference_scores(lengths: Floats, roughness: Floats) -> Floats:
    """Equation 8: H = (L / Lmax + Σₘ Dₘ / Dₘ,max) / (M + 1), for `roughness` D of shape (batches, tags).

    D is the mean square of the second differences. The paper prints their plain mean, which cancels.
    """
    roughness = np.nan_to_num(roughness)
    roughest = roughness.max(axis=0)
    relative = roughness / np.where(roughest > 0, roughest, 1.0)
    return (lengths / lengths.max() + relative.sum(axis=1)) / (roughness.shape[1] + 1)


def fit_phases(timeline: Timeline, tags: tuple[str, ...], given: BasisTable) -> tuple[BasisFit, ...]:
    """Choose each basis on the phase's reference batch, unless it is given, and fit all batches with it."""
    for tag, phase in given:
        if tag not in tags:
            raise InputError(f"The table of bases names {tag!r}, but the tags are: {', '.join(tags)}.")
        if phase - 1 not in timeline.phases:
            raise InputError(
                f"The table of bases names phase {phase}, but these batches share {len(timeline.phases)}."
            )
    phases = timeline.phases.values() if tags else ()
    return tuple(fit for span in phases for fit in _fit_phase(timeline, span, tags, given))


def _fit_phase(
    timeline: Timeline, span: Span, tags: tuple[str, ...], given: BasisTable
) -> Iterator[BasisFit]:
    pieces = {
        row: piece
        for row, profile in enumerate(timeline.profiles)
        if profile is not None and len(piece := _cut(profile, timeline.own[span][row], tags)) > 2
    }
    if not pieces:
        return
    rows = list(pieces)
    points = int(np.median([len(piece) for piece in pieces.values()]))
    curves = np.array([_stretch(piece, points) for piece in pieces.values()])
    roughness = np.array([np.square(np.diff(piece, 2, axis=0)).mean(axis=0) for piece in pieces.values()])
    scores = reference_scores(np.diff(timeline.own[span][rows]).ravel(), roughness)
    # A tag that the reference batch lacks is judged on the next best batch that has it.
    references = np.where(np.isfinite(roughness), scores[:, None], -1.0).argmax(axis=0)
    templates = curves[references, :, np.arange(len(tags))]
    chosen = choose_bases(np.nan_to_num(templates.T))
    for column, tag in enumerate(tags):
        reference = rows[references[column]]
        profile = timeline.profiles[reference]
        if profile is None or np.isnan(templates[column, 0]):
            continue
        basis = given.get((tag, span.number), chosen[column])
        if basis.count > points:
            raise InputError(f"Phase {span.number} has {points} points, too few for {basis} of {tag!r}.")
        coefficients = np.full((len(timeline.profiles), basis.count), np.nan)
        coefficients[rows] = basis.fit(curves[:, :, column].T).T
        start, end = timeline.own[span][reference]
        time, is_given = timeline.axis(np.linspace(start, end, points)), (tag, span.number) in given
        yield BasisFit(tag, span, basis, is_given, profile.name, time, templates[column], coefficients)


def _cut(profile: BatchProfile, bounds: Floats, tags: tuple[str, ...]) -> Floats:
    """The blocks of one phase, with gaps bridged. A tag that covers too little of it is NaN throughout."""
    first, last = np.searchsorted(profile.time, np.nan_to_num(bounds))
    piece = profile.mean[first:last, [profile.tags.index(tag) if tag in profile.tags else 0 for tag in tags]]
    missing = np.isnan(piece) | [tag not in profile.tags for tag in tags]
    for column in np.flatnonzero(missing.any(axis=0)):
        known = np.flatnonzero(~missing[:, column])
        enough = len(known) >= COVERED * len(piece)
        piece[:, column] = np.interp(np.arange(len(piece)), known, piece[known, column]) if enough else np.nan
    return piece


def _stretch(piece: Floats, points: int) -> Floats:
    """Resample to a common length, so that one matrix product fits every batch."""
    position = np.linspace(0, len(piece) - 1, points)
    left = np.minimum(position.astype(int), len(piece) - 2)
    return piece[left] + (position - left)[:, None] * np.diff(piece, axis=0)[left]


def coefficient_features(
    fits: tuple[BasisFit, ...], units: Mapping[str, str]
) -> Iterator[tuple[Feature, Floats]]:
    for fit in fits:
        for number, values in enumerate(fit.coefficients.T, start=1):
            yield (
                Feature(fit.tag, f"{fit.basis.family} coefficient {number}", fit.span, units[fit.tag]),
                values,
            )
