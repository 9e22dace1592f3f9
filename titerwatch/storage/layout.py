"""Where things are in a data folder, and which files its contents show that it must have."""

from pathlib import Path

RECORDS = "records.db"
SPOOL = "spool.db"
USERS = "users.db"
REPORTS = "reports"
DAMAGED = "damaged"
CHECKPOINTS = "checkpoints"
EMBEDDED_FOLDER = "historian"
CATALOGUE = "catalogue.db"
FILES = "parquet"


def expects_catalogue(historian_folder: Path) -> bool:
    return any((historian_folder / FILES).glob("*/*.parquet"))


def expects_records(data_dir: Path) -> bool:
    """The records are made before any of these."""
    return (
        (data_dir / SPOOL).exists()
        or any((data_dir / REPORTS).glob("*"))
        or expects_catalogue(data_dir / EMBEDDED_FOLDER)
    )
