"""Where a job writes its report."""

from pathlib import Path

from titerwatch.errors import InputError


def check_report_folder(out: Path | str | None) -> None:
    """Refuse a file before the long work, not after it."""
    if out is not None and Path(out).is_file():
        raise InputError(f"{out} is a file. The report needs a folder.")
