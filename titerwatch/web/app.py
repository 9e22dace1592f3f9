"""The console's application: its pages, files and probes, and the API's errors."""

import asyncio

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, PlainTextResponse
from starlette.exceptions import HTTPException

from titerwatch.errors import Conflict, HistorianUnavailable, InputError
from titerwatch.service.console.reports import report_files
from titerwatch.service.lab.changes import Question
from titerwatch.service.runtime.worker import JobFailed
from titerwatch.web import changes, lab_changes, logins, reads, review
from titerwatch.web.assets import Assets
from titerwatch.web.console import REPORT_POLICY, Console, Served, refusal, shell
from titerwatch.web.guard import PAGES, Guard
from titerwatch.web.wording import for_screen

_HUNG_SECONDS = 20
_STATUSES = {Conflict: 409, Question: 422, HistorianUnavailable: 503}

router = APIRouter()
_READ = ["GET", "HEAD"]


@router.api_route("/healthz", methods=_READ)
async def alive(console: Served) -> Response:
    """The answer goes by way of acquisition's event loop, so that a hung daemon does not look alive."""
    turn = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), console.loop))
    done, _ = await asyncio.wait([turn], timeout=_HUNG_SECONDS)
    return PlainTextResponse("alive\n") if done else PlainTextResponse("hung\n", 503)


@router.api_route("/readyz", methods=_READ)
def ready(console: Served) -> Response:
    flowing = console.daemon.acquisition.health().flowing
    return PlainTextResponse("data is flowing\n") if flowing else PlainTextResponse("no data flows\n", 503)


@router.get("/metrics")
def metrics(console: Served) -> Response:
    return Response(console.daemon.metrics.text(), media_type="text/plain; version=0.0.4")


@router.get("/reports/{number}/{name:path}")
def report_file(number: int, name: str, console: Served) -> Response:
    for report in console.site.records.reports.all():
        if report.id == number and (path := report_files(console.site, report).get(name)):
            return FileResponse(path, headers={"content-security-policy": REPORT_POLICY})
    return refusal(404, f"Report {number} has no file {name!r}.")


async def page(request: Request, console: Served) -> Response:
    if request.state.user or not console.needs_login:
        console.prepare("prepare_lab" if request.url.path == "/lab" else "prepare_trends")
    return shell()


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        return refusal(400, "; ".join(problems).encode(errors="replace").decode() + ".")
    if isinstance(error, HTTPException):
        return refusal(error.status_code, f"{error.detail}.")
    if isinstance(error, JobFailed):
        return refusal(500, f"The work failed: {error}.")
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
    return refusal(status, for_screen(str(error)))


def make_app(console: Console) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.console = console
    app.state.attempts = logins.Attempts()
    app.middleware("http")(Guard(console))
    app.add_route("/static/{name:path}", Assets().serve)
    for kind in (InputError, JobFailed, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    for routes in (router, logins.router, reads.router, changes.router, lab_changes.router, review.router):
        app.include_router(routes)
    for path in PAGES:
        app.add_api_route(path, page, methods=_READ)
    return app
