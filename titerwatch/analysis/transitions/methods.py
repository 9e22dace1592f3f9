"""The ways in: divide a finished batch, follow a running one, or replay one, by the method that was set."""

from collections.abc import Mapping, Sequence

from titerwatch.analysis.batch import Clock, Floats
from titerwatch.analysis.signal.clean import Cleaned
from titerwatch.analysis.signal.declared import NOTHING_DECLARED, DeclaredTags
from titerwatch.analysis.signal.spacing import step_of
from titerwatch.analysis.transitions.detector import TransitionDetector
from titerwatch.analysis.transitions.offline import divide
from titerwatch.analysis.transitions.paper import PaperDetector, divide_as_printed
from titerwatch.analysis.transitions.parameters import PhaseParameters
from titerwatch.analysis.transitions.results import Division

Detector = TransitionDetector | PaperDetector
DEFAULTS = PhaseParameters()


def divide_batch(
    cleaned: Cleaned, parameters: PhaseParameters, history: Sequence[Division], declared: DeclaredTags
) -> tuple[Division, Floats]:
    """The division, and for each row the distance that was compared with the threshold."""
    if parameters.method == "paper":
        return divide_as_printed(cleaned.batch, parameters, declared)
    return divide(cleaned, history, declared, parameters.constants)


def live_detector(
    tags: Sequence[str],
    step: float,
    units: Mapping[str, str],
    history: Sequence[Division] = (),
    parameters: PhaseParameters = DEFAULTS,
    declared: DeclaredTags = NOTHING_DECLARED,
    clock: Clock = Clock(),  # noqa: B008 (frozen)
) -> Detector:
    """A detector for a running batch. Give it the rows that a `Cleaner` settles."""
    if parameters.method == "paper":
        return PaperDetector(tags, units, parameters, declared)
    constants = parameters.constants
    return TransitionDetector(
        tags, step, units=units, constants=constants, declared=declared, history=history, clock=clock
    )


def replayed(
    cleaned: Cleaned,
    history: Sequence[Division] = (),
    parameters: PhaseParameters = DEFAULTS,
    declared: DeclaredTags = NOTHING_DECLARED,
) -> Detector:
    """The live detector, after it has followed a finished batch to its end."""
    batch, rows = cleaned.batch, cleaned.rows
    detector = live_detector(
        batch.tags, step_of(rows.time), batch.units, history, parameters, declared, batch.clock
    )
    detector.update(rows)
    return detector
