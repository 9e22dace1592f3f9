"""The shell that all reports share: one HTML file that needs no network, and JSON beside it."""

import base64
import dataclasses
import gzip
import json
import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from titerwatch import __version__

# Told apart with any colour vision, and in grey print (Okabe and Ito's palette).
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
INK = "#1b2430"


def plain(value: Any) -> Any:
    """`value` in JSON's own types. NaN and infinities become None."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, datetime):
        return value.isoformat()
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value


def write_text(path: Path, text: str) -> None:
    """Write the whole file or nothing, so that a reader never meets half a report."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    partial.write_text(text, encoding="utf-8", newline="")
    partial.replace(path)


def write_json(path: Path, content: Any) -> None:
    write_text(path, orjson.dumps(plain(content), option=orjson.OPT_INDENT_2).decode() + "\n")


def render(template: str, **context: Any) -> str:
    """Fill a template that extends page.html. It needs a `title`."""
    return _environment().get_template(template).render(**context)


def number(value: float | None, digits: int = 3) -> str:
    """At least `digits` significant digits, with thousands separated and a true minus sign."""
    if value is None or not math.isfinite(value):
        return "–"
    if value == 0 or not 1e-5 <= abs(value) < 1e9:
        return f"{value:.{digits}g}".replace("-", "−")
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}".replace("-", "−")


def plot_text(text: object) -> str:
    """Users' text for a plot. Plotly reads tags in its labels, and `%{...}` in its hover templates."""
    return str(escape(text)).replace("%{", "&#37;{")


def packed(values: Any) -> dict[str, str]:
    """A long series as plotly's binary float32 array: a third of its size as text. NaN breaks the line."""
    return {"dtype": "f4", "bdata": base64.b64encode(np.asarray(values, "<f4").tobytes()).decode()}


def figure(
    traces: Sequence[Mapping[str, Any]], layout: Mapping[str, Any], *, label: str, height: int = 320
) -> Markup:
    """A plotly figure, given as plain dictionaries. `label` describes it to a screen reader."""
    content = json.dumps(plain({"data": traces, "layout": layout}), separators=(",", ":"))
    return Markup(
        '<div class="plot" role="img" aria-label="{}" style="height:{}px">'
        '<script type="application/json">{}</script></div>'
    ).format(label, height, Markup(content.replace("<", "\\u003c")))


def step_marks(starts: Mapping[str, float]) -> list[dict[str, Any]]:
    """A figure's shapes: a named line where each recipe step begins."""
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": "#8a94a3", "width": 1}}
    label = {
        "textposition": "end",
        "textangle": -90,
        "xanchor": "right",
        "yanchor": "top",
        "font": {"size": 9},
    }
    return [
        {**line, "x0": x, "x1": x, "label": {**label, "text": plot_text(name)}} for name, x in starts.items()
    ]


@cache
def _plotly() -> Markup:
    """plotly.js, which the page inflates: a report is then under 2 MB instead of 5."""
    script = files("plotly").joinpath("package_data", "plotly.min.js").read_bytes()
    return Markup(base64.b64encode(gzip.compress(script, compresslevel=3, mtime=0)).decode())


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("titerwatch.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    environment.globals.update(version=__version__, plotly=_plotly, colours=COLOURS)
    return environment
