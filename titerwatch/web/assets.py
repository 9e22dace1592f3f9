"""The console's own files, served from memory: a new browser asks for some thirty at once."""

import hashlib
from pathlib import Path

from fastapi import Request, Response

from titerwatch.web.console import STATIC, refusal

# Not from `mimetypes`, since Windows takes those from its registry, where other programs change them.
_KINDS = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".txt": "text/plain"}


class Assets:
    def __init__(self) -> None:
        paths = (path for path in STATIC.rglob("*") if path.suffix in _KINDS)
        self._files = {path.relative_to(STATIC).as_posix(): _loaded(path) for path in paths}

    async def serve(self, request: Request) -> Response:
        """A browser checks its copy each time, so that it never mixes the files of two versions."""
        if (name := request.path_params["name"]) not in self._files:
            return refusal(404, "Not Found.")
        content, kind, mark = self._files[name]
        headers = {"cache-control": "no-cache", "etag": mark}
        if mark in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        return Response(content, media_type=kind, headers=headers)


def _loaded(path: Path) -> tuple[bytes, str, str]:
    content = path.read_bytes()
    return content, _KINDS[path.suffix], f'"{hashlib.sha256(content).hexdigest()[:16]}"'
