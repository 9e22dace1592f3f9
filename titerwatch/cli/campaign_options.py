"""The options that `explain`, `replay`, `review` and `compare` share, as their Python functions' keywords."""

from pathlib import Path
from typing import Annotated, Any

import typer

from titerwatch.cli.option_groups import OptionGroup
from titerwatch.cli.tag_options import CalculateOption, RangeOption, RoleOption, TwinOption, tag_keywords


def _tables(
    *,
    inline: Annotated[Path | None, typer.Option(help="Tags over time: a table, or a folder of them.")] = None,
    offline: Annotated[Path | None, typer.Option(help="Lab samples: a table, or a folder of them.")] = None,
    outcomes: Annotated[Path | None, typer.Option(help="A table with a row for each batch.")] = None,
    outcome: Annotated[
        str, typer.Option(help="The main result's column. Without --outcomes, its last offline value counts.")
    ],
) -> dict[str, Any]:
    return {"inline": inline, "offline": offline, "outcomes": outcomes, "outcome": outcome}


def _good_and_bad(
    threshold: Annotated[
        list[float] | None,
        typer.Option(
            help="Batches that meet it are good. Repeat for more groups; omit to go by the numbers."
        ),
    ] = None,
    good: Annotated[list[str] | None, typer.Option(help="The label of good batches; repeatable.")] = None,
    bad: Annotated[list[str] | None, typer.Option(help="The label of bad batches; repeatable.")] = None,
    lower_is_better: Annotated[bool, typer.Option("--lower-is-better", help="As for an impurity.")] = False,
) -> dict[str, Any]:
    return {"threshold": threshold, "good": good, "bad": bad, "higher_is_better": not lower_is_better}


def _tags(
    roles: RoleOption = None,
    twins: TwinOption = None,
    ranges: RangeOption = None,
    calculate: CalculateOption = None,
) -> dict[str, Any]:
    return tag_keywords(roles, twins, ranges) | {"calculate": calculate}


TableKeywords = Annotated[dict[str, Any], OptionGroup(_tables)]
GroupKeywords = Annotated[dict[str, Any], OptionGroup(_good_and_bad)]
TagKeywords = Annotated[dict[str, Any], OptionGroup(_tags)]
