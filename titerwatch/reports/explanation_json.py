"""An explanation's numbers, as report.json holds them."""

from typing import Any

from titerwatch.analysis.monitor.excursions import Excursion
from titerwatch.analysis.profile import MAX_MISSING
from titerwatch.analysis.rootcause.comparison import Comparison
from titerwatch.analysis.rootcause.evidence import permutation
from titerwatch.analysis.rootcause.evidence.difference import Difference
from titerwatch.analysis.rootcause.evidence.findings import Evidence, Finding
from titerwatch.analysis.rootcause.explanation import Explanation, Focus
from titerwatch.analysis.rootcause.features.feature import Feature
from titerwatch.analysis.rootcause.features.span import Span
from titerwatch.analysis.rootcause.groups.allowance import SHUFFLES
from titerwatch.reports import explanation_words as wording
from titerwatch.reports.explanation_stories import Narrator
from titerwatch.reports.explanation_summary import first_screen
from titerwatch.reports.page import plain

FORMAT = 1
SIGNIFICANT_DIGITS = 8


def as_json(explanation: Explanation) -> dict[str, Any]:
    """The same inputs give the same result. The top level describes the main comparison."""
    described, remedy = explanation.described, explanation.remedy
    comparisons = [_comparison(each, explanation) for each in explanation.comparisons]
    main = comparisons[0] if comparisons else {"findings": [], "ccpca": {"alpha": None, "contributions": []}}
    inline, papers = len(described.coefficients.features), len(described.papers.features)
    screen, tags, declared = first_screen(explanation), described.inputs.tags, explanation.declared
    stories = {story.case.name: story for story in explanation.stories}
    if explanation.focus:
        stories = {explanation.focus.story.case.name: explanation.focus.story} | stories
    content = {
        "format": FORMAT,
        "headline": screen.lines[0],
        "summary": screen.lines,
        "outcome": explanation.outcome,
        "product": explanation.product,
        "reliable": explanation.reliable,
        "p_value": explanation.p_value,
        "warnings": screen.warnings,
        "findings": main["findings"],
        "origins": [_origin(Narrator(each, explanation)) for each in stories.values() if each.excursions],
        "ways": [
            {"variable": way[0].excursions[0].variable, "batches": [story.case.name for story in way]}
            for way in explanation.ways
        ],
        "ccpca": main["ccpca"],
        "excluded": [{"batch": each.name, "reason": each.reason} for each in explanation.excluded],
        "excluded_columns": [
            {"column": each.name, "reason": each.reason} for each in explanation.excluded_columns
        ],
        **{key: main.get(key) for key in ("difference_is", "tested", "allowed_for", "drifted")},
        "groups": [
            {"name": each.name, "rule": each.rule, "batches": each.batches}
            for each in explanation.split.groups
        ],
        "thresholds": explanation.split.thresholds,
        "other_comparisons": comparisons[1:],
        "focus": explanation.focus and _focus(explanation.focus, explanation, screen.batch),
        "remedy": remedy
        and {
            "before": remedy.before.batches,
            "after": remedy.after.batches,
            "text": wording.remedy_sentence(remedy, explanation.outcome, explanation.outcome_unit),
            **(_remedy_test(remedy.change) if remedy.change else {}),
        },
        "batches": [
            {
                "batch": case.name,
                "outcome": case.outcome,
                "group": explanation.split.group_of(case.name),
                "started": case.started,
            }
            for case in explanation.cases
        ],
        "phases": [
            _span(each) for each in (described.timeline.phases.values() if described.timeline else ())
        ],
        "features": {
            "inline": inline,
            "offline": papers - inline,
            "total": papers,
            "readable": len(described.readable.features),
        },
        "bases": [
            {
                "variable": fit.tag,
                "phase": fit.span.number,
                "basis": fit.basis.family,
                "count": fit.basis.count,
                "given": fit.given,
                "reference": fit.reference,
            }
            for fit in described.fits
        ],
        "settings": {
            **explanation.settings,
            "max_missing": MAX_MISSING,
            "ranges": declared.ranges,
            "roles": {tag: declared.role(tag, unit) for tag, unit in tags.items()},
            "twins": declared.twin_pairs(list(tags), tags),
            "significance_level": permutation.LEVEL,
            "shuffles": SHUFFLES,
        },
    }
    return _rounded(plain(content))


def _rounded(value: Any) -> Any:
    """Drop the digits that depend on a processor's order of addition."""
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}") if isinstance(value, float) else value


def _span(span: Span) -> dict[str, Any]:
    return {"when": str(span), "start": span.start, "end": span.end, "time_unit": span.axis.noun}


def _feature(feature: Feature) -> dict[str, Any]:
    return {
        "variable": feature.variable,
        "feature": feature.kind,
        **_span(feature.span),
        "unit": feature.unit,
    }


def _evidence(evidence: Evidence, explanation: Explanation) -> dict[str, Any]:
    change = evidence.difference
    return {
        **_feature(evidence.feature),
        "difference": change.value,
        "interval": change.interval,
        "slope": evidence.slope,
        "good": change.reference,
        "bad": change.other,
        "p_value": evidence.p_value,
        "reliable": evidence.reliable,
        "text": wording.statement(evidence),
        "values": {case.name: value for case, value in zip(explanation.cases, evidence.values, strict=True)},
        "set_aside": [explanation.cases[row].name for row in evidence.set_aside],
    }


def _finding(finding: Finding, explanation: Explanation) -> dict[str, Any]:
    return {
        **_evidence(finding.lead, explanation),
        "p_value": finding.p_value,
        "score": finding.score,
        "stability": finding.stability,
        "related": [each.feature.variable for each in finding.related],
        "also": [_evidence(each, explanation) for each in (*finding.related, *finding.further)],
    }


def _comparison(comparison: Comparison, explanation: Explanation) -> dict[str, Any]:
    clusters = comparison.map
    return {
        "good": comparison.good.name,
        "bad": comparison.bad.name,
        "difference_is": f"{comparison.bad.name} minus {comparison.good.name}",
        "tested": "groups" if comparison.target.outcome is None else "number",
        "allowed_for": comparison.target.allowance.names,
        "drifted": comparison.drifted,
        "reliable": comparison.reliable,
        "p_value": comparison.p_value,
        "findings": [_finding(each, explanation) for each in comparison.findings],
        "ccpca": {
            "alpha": clusters and clusters.alpha,
            "contributions": [
                {
                    "variable": feature.variable,
                    "feature": feature.kind,
                    "when": str(feature.span),
                    "value": abs(loading),
                    "loading": loading,
                }
                for feature, loading in (clusters.contributions if clusters else ())
            ],
            "map": [
                {"batch": case.name, "group": explanation.split.group_of(case.name), "x": x, "y": y}
                for case, (x, y) in zip(explanation.cases, clusters.points if clusters else (), strict=False)
            ],
        },
    }


def _excursion(excursion: Excursion, narrator: Narrator) -> dict[str, Any]:
    start, end = narrator.labels(excursion)
    return {
        "variable": excursion.variable,
        "kind": excursion.kind,
        "start": start,
        "end": end,
        "came_back": excursion.end is not None,
        "value": excursion.value,
        "usual": excursion.usual,
        "unit": excursion.unit,
        "score": excursion.score,
        "text": narrator.sentence(excursion),
    }


def _origin(narrator: Narrator) -> dict[str, Any]:
    origin, *followed = (_excursion(each, narrator) for each in narrator.story.excursions)
    story = " ".join(narrator.sentences() + narrator.outcome())
    return {"batch": narrator.story.case.name, **origin, "story": story, "followed": followed}


def _focus(focus: Focus, explanation: Explanation, sentences: list[str]) -> dict[str, Any]:
    case, narrator = focus.story.case, Narrator(focus.story, explanation)
    return {
        "batch": case.name,
        "outcome": case.outcome,
        "text": " ".join(sentences),
        "resembles": focus.resembles and focus.resembles.name,
        "forecast": focus.forecast,
        "departures": [_excursion(each, narrator) for each in focus.story.excursions],
        "transitions": case.profile.division.transitions if case.profile else (),
    }


def _remedy_test(change: Difference) -> dict[str, Any]:
    return {
        "mean_before": change.reference.mean,
        "mean_after": change.other.mean,
        "difference": change.value,
        "interval": change.interval,
        "p_value": change.p_value,
        "p_rise": change.p_rise,
    }
