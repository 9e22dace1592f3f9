"""Find the inputs that are really answers: the outcome, and its copies."""

import re
from collections.abc import Sequence

import numpy as np

from titerwatch.analysis.batch import Floats
from titerwatch.analysis.case import Case
from titerwatch.analysis.rootcause.features.offline import METABOLITE, counts_viable_cells

QUALIFIERS = {"final", "harvest", "end", "last", "conc", "concentration", "value", "copy", "of", "at"}
UNIT_WORDS = {"g", "mg", "ug", "µg", "kg", "l", "ml", "gl", "per"}
TITER = re.compile(r".*(titer|titre).*")
# These also name reactors, projects and other yields, so they count only where a name has no other words.
PRODUCT = re.compile(r"(igg|mab|antibody|product|productivity|yield|qp)\d*")
ASSAY = re.compile(r"by|[hu]plc|elisa|octet|cedex|pro(tein)?a?|a|specific|total|lab|offline|day|d?\d+")
PROCESS = re.compile(
    r"(viab|osmo|temp|vol|feed|flow|agit|stir|press|diam|weight|oxy).*|(ph|do|air|base|ivcd?|tcd|p?c?o2)\d*"
)
FEWEST = 6
OUTCOME = "it is the outcome"
COPY = "it follows the outcome so closely that it looks like a copy"


def _words(name: str) -> set[str]:
    bare = re.sub(r"[(\[].*?[)\]]", " ", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name))
    return set(re.findall(r"[^\W_]+", bare.casefold())) - QUALIFIERS - UNIT_WORDS


def _says(pattern: re.Pattern[str], name: str) -> bool:
    return any(map(pattern.fullmatch, _words(name)))


def _is_process_variable(name: str) -> bool:
    return _says(PROCESS, name) or bool(METABOLITE.search(name)) or counts_viable_cells(name)


def _measures_product(name: str) -> bool:
    if _says(TITER, name):
        return not _is_process_variable(name)
    return _says(PRODUCT, name) and all(PRODUCT.fullmatch(w) or ASSAY.fullmatch(w) for w in _words(name))


def leak_by_name(name: str, outcome: str, labelled: bool) -> str | None:
    """Why this column is no input, going by its name. `labelled` says that the outcomes are labels."""
    words, wanted = _words(name), _words(outcome)
    if name == outcome or (words and words == wanted):
        return OUTCOME
    if _measures_product(name) and (labelled or _measures_product(outcome)):
        return "it measures the product, which is what the outcome judges"
    return None


def leak_by_value(name: str, outcome: str, cases: Sequence[Case]) -> str | None:
    """Why this column is no input, going by its last value in each batch."""
    ends = np.array([_last_and_range(case, name) for case in cases]).reshape(-1, 2)
    rows = [row for row, case in enumerate(cases) if case.outcome is not None and np.isfinite(ends[row, 0])]
    outcomes = [cases[row].outcome for row in rows]
    last, moved = ends[rows].T
    if len(set(last)) < 2 or len(set(outcomes)) < 2 or len(rows) < FEWEST:
        return None
    pairs = len(set(zip(outcomes, last, strict=True)))
    coded = not moved.any() and set(last) <= set(range(-1, len(set(outcomes)) + 1))
    if coded and pairs == len(set(outcomes)) == len(set(last)) <= len(rows) / 2:
        return "it is a code for the outcome"
    if not all(isinstance(each, float) for each in outcomes):
        return None
    numbers = np.array(outcomes)
    # Viable cells, say, can follow titer very closely, and are then the finding. A live tag is no assay.
    if _is_process_variable(name) and not _is_process_variable(outcome):
        copy = _tracks(numbers, last, 0.02, by_rank=False)
    elif moved.any() and not any(name in case.lab for case in cases):
        copy = _tracks(numbers, last, 0.1)
    else:
        copy = _tracks(numbers, last, 0.25) or _is_second_assay(numbers, last)
    return COPY if copy else None


def _last_and_range(case: Case, name: str) -> tuple[float, float]:
    values = case.samples(name)[1]
    if not len(values) and case.profile is not None and name in case.profile.tags:
        values = case.profile.mean[:, case.profile.tags.index(name)]
        values = values[np.isfinite(values)].astype(np.float32)
    return (float(values[-1]), float(np.ptp(values))) if len(values) else (np.nan, np.nan)


def _tracks(outcome: Floats, last: Floats, scatter: float, by_rank: bool = True) -> bool:
    """Whether the two agree more closely than any cause and its effect would.

    Two distant clusters correlate whatever happens inside them, so the misfit is judged against the
    outcome's SD inside its clusters, of which it may be the share `scatter`. `by_rank` also accepts
    any curve that puts the batches in exactly the outcome's order.
    """
    order = np.argsort(outcome, kind="stable")
    rise, change = np.diff(outcome[order]), np.diff(last[order])
    if np.count_nonzero(rise) < FEWEST - 1:
        return False
    if by_rank and len(outcome) >= 2 * FEWEST and abs(np.sign(change[rise > 0]).mean()) == 1:
        return True
    correlation = np.corrcoef(outcome, last)[0, 1]
    misfit = np.std(outcome) * np.sqrt(max(0.0, 1 - correlation**2))
    return bool(misfit < scatter * np.std(_inside_clusters(outcome, outcome)))


def _is_second_assay(outcome: Floats, last: Floats) -> bool:
    """Whether `last` is the outcome in some unit, give or take an assay's error.

    It must be roughly proportional to the outcome, and show two of three signs: a close fit, a fit inside
    the outcome's clusters too, and a factor that is a power of ten, as from g/L to mg/L.
    """
    if (outcome <= 0).any() or (last <= 0).any() or len(set(outcome)) < FEWEST:
        return False
    factor = last.sum() / outcome.sum()
    misfit = np.std(last / factor - outcome) / np.std(outcome)
    x, y = _inside_clusters(outcome, outcome), _inside_clusters(last, outcome)
    signs = (
        misfit < 1 / 3,
        x @ y > 0.5 * np.linalg.norm(x) * np.linalg.norm(y),
        abs(np.log10(factor) - np.log10(factor).round()) < np.log10(1.05),
    )
    return bool(misfit < 1 / 2 and sum(signs) >= 2)


def _inside_clusters(values: Floats, outcome: Floats) -> Floats:
    """`values` less the mean of their cluster. The two clusters part at the outcome's widest gap."""
    ordered = np.sort(outcome)
    low = outcome <= ordered[np.diff(ordered).argmax()]
    return values - np.where(low, values[low].mean(), values[~low].mean())
