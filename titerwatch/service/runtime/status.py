"""The running daemon's state, left in the data folder for other commands to read."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import Timeout

from titerwatch.storage.locks import daemon_lock

_NAME = "status.json"
WRITTEN_EVERY = 2.0


def write_status(data_dir: Path, status: Mapping[str, Any]) -> None:
    draft = data_dir / f"{_NAME}.tmp"
    draft.write_text(json.dumps({"updated": time.time(), **status}, default=vars), encoding="utf-8")
    draft.replace(data_dir / _NAME)


def read_status(data_dir: Path) -> dict[str, Any] | None:
    """None unless a daemon is running.

    One that cannot write its state, as on a full disk, is `silent`, and the rest is what it last wrote.
    """
    try:
        status: dict[str, Any] = json.loads((data_dir / _NAME).read_text(encoding="utf-8"))
    except (FileNotFoundError, json.JSONDecodeError):
        if not (data_dir / f"{_NAME}.tmp").exists():
            return None
        status = {}
    if abs(time.time() - status.get("updated", 0)) < 3 * WRITTEN_EVERY:
        return status | {"silent": False}
    return status | {"silent": True, "flowing": False} if _is_locked(data_dir) else None


def clear_status(data_dir: Path) -> None:
    for name in (_NAME, f"{_NAME}.tmp"):
        (data_dir / name).unlink(missing_ok=True)


def _is_locked(data_dir: Path) -> bool:
    try:
        with daemon_lock(data_dir).acquire(timeout=0):
            return False
    except Timeout:
        return True
    except OSError:
        return False
