"""Options that several commands share."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from titerwatch.cli.option_groups import OptionGroup

if TYPE_CHECKING:
    from titerwatch.service.site import Site
    from titerwatch.storage.records.audit import Actor

DEFAULT_CONFIG = Path("plant.toml")

Config = Annotated[
    Path, typer.Option("--config", "-c", envvar="TITERWATCH_CONFIG", help="The plant's settings.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Who = Annotated[str, typer.Option("--who", help="Your name, for the audit trail.")]
Why = Annotated[str, typer.Option("--why", help="The reason, for the audit trail.")]


@dataclass(frozen=True)
class ChangeOptions:
    """The plant whose records a command changes, who does so and why, and how to print the result."""

    config: Config = DEFAULT_CONFIG
    who: Who = ""
    why: Why = ""
    as_json: Json = False

    @property
    def actor(self) -> "Actor":
        from titerwatch.storage.records.audit import Actor

        return Actor.local(self.who, self.why)

    def site(self, dry_run: bool = False) -> AbstractContextManager["Site"]:
        from titerwatch.cli.session import changing, open_site

        return open_site(self.config) if dry_run else changing(self.config)


Changing = Annotated[ChangeOptions, OptionGroup(ChangeOptions)]
