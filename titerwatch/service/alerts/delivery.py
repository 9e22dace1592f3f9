"""Emptying the outbox. An alert leaves it only after its route has taken it."""

import logging
import re
import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence

from prometheus_client import Counter

from titerwatch.config.alerts import Route
from titerwatch.errors import InputError
from titerwatch.service.alerts import messages
from titerwatch.service.site import Site
from titerwatch.storage.instants import SECOND
from titerwatch.storage.records.alerts import LOG, Alert

log = logging.getLogger("titerwatch.alerts")

# apprise's own limit leaves a reply that drips to a thread which Python waits for at exit.
_LONGEST_SEND = 60.0
_STOP_WAIT = 2.0
_MOST_STUCK = 8
_PAUSE = 5.0


def _as_json_post(url: str) -> str:
    """apprise takes a query for its own options, and passes on only the names that begin with "-"."""
    address, mark, query = url.partition("?")
    # In a query "+" means a space, but apprise takes it for itself.
    query = query.replace("+", "%20")
    return re.sub("^http", "json", address) + mark + re.sub("(^|&)(?=.)", r"\1-", query)


class Channel:
    """One apprise destination. A plain http(s) address that apprise does not know gets a JSON POST."""

    def __init__(self, name: str, route: Route) -> None:
        self.stopping = False
        self._sending: list[threading.Thread] = []
        import apprise  # Slow to load, and needed only where routes are set.

        url = route.url if isinstance(route.url, str) else route.url.reveal()
        asset = apprise.AppriseAsset(app_id="titerwatch", async_mode=False, service_timeout=0)
        self._apprise = apprise.Apprise(asset=asset)
        # apprise logs an address that it does not know as an error, with any token in its query.
        apprise.logger.disabled = True
        known = self._apprise.add(url) or self._apprise.add(_as_json_post(url))
        apprise.logger.disabled = False
        if not known:
            raise InputError(
                f"alerts.routes.{name}.url is not an address that apprise knows. "
                "Write it like https://host/hook or mailtos://host?from=a@plant.example&to=b@plant.example."
            )

    def send(self, title: str, body: str, severity: str) -> bool:
        """Whether it was taken in good time. A send that takes longer is abandoned."""
        self._sending = [each for each in self._sending if each.is_alive()]
        if self.stopping or len(self._sending) >= _MOST_STUCK:
            return False
        taken: list[object] = []

        def notify() -> None:
            taken.append(self._apprise.notify(body, title, notify_type=severity, body_format="text"))

        self._sending.append(thread := threading.Thread(target=notify, name="send", daemon=True))
        thread.start()
        deadline = time.monotonic() + _LONGEST_SEND
        while thread.is_alive() and time.monotonic() < deadline:
            thread.join(0.1)
            if self.stopping:
                deadline = min(deadline, time.monotonic() + _STOP_WAIT)
        return any(taken)


class Courier:
    """Delivers one route's alerts. Past `flood_limit` messages a window, they wait and go as one summary."""

    def __init__(self, site: Site, name: str, deliveries: Counter) -> None:
        self._deliveries = deliveries
        self._site = site
        self._name = name
        self._channel = Channel(name, site.plant.alerts.routes[name])
        # Kept for each severity, so that information never holds a warning back.
        self._sent: defaultdict[str, deque[int]] = defaultdict(deque)
        self._unstored: deque[Alert] = deque(maxlen=site.plant.alerts.flood_limit)
        self._taken: list[Alert] = []
        self._paused_until = 0.0

    def send_unstored(self, alert: Alert) -> None:
        """For a warning that the outbox cannot take. It goes with the next delivery."""
        units = self._site.plant.alerts.routes[self._name].units
        if alert.unit is None or not units or alert.unit in units:
            self._unstored.append(alert)

    def stop(self) -> None:
        self._channel.stopping = True

    def has_work(self) -> bool:
        now = time.time_ns()
        return bool(self._unstored or self._taken or self._site.records.alerts.pending(self._name, now))

    def deliver(self) -> None:
        """While the outbox cannot be written, nothing is sent twice, and a failing route is not hammered."""
        if time.monotonic() < self._paused_until:
            return
        self._paused_until = time.monotonic() + _PAUSE
        while self._unstored:
            alert, zone = self._unstored[0], self._site.plant.timezone
            if not self._channel.send(messages.title(alert), messages.line(alert, zone), alert.severity):
                break
            self._unstored.popleft()
        self._note_taken()
        self._empty_outbox()
        if not self._unstored:
            self._paused_until = 0.0

    def _note_taken(self) -> None:
        if self._taken:
            self._site.records.alerts.delivered(self._taken, self._name)
            self._taken = []

    def _empty_outbox(self) -> None:
        now = time.time_ns()
        settings, zone = self._site.plant.alerts, self._site.plant.timezone
        pending = self._site.records.alerts.pending(self._name, now)
        for severity in ("warning", "info"):
            alerts = [alert for alert in pending if alert.severity == severity]
            sent = self._sent[severity]
            while sent and not 0 <= now - sent[0] < settings.flood_window * SECOND:
                sent.popleft()
            room = settings.flood_limit - len(sent)
            if len(alerts) <= room:
                for done, alert in enumerate(alerts):
                    if not self._send([alert], messages.title(alert), messages.line(alert, zone), now):
                        self._site.records.alerts.retry_later(alerts[done + 1 :], self._name, now)
                        break
            elif room > 0:
                self._send(alerts, *messages.summary(alerts, zone), now)

    def _send(self, alerts: Sequence[Alert], title: str, body: str, now: int) -> bool:
        taken = self._channel.send(title, body, alerts[0].severity)
        self._deliveries.labels("delivered" if taken else "failed").inc(len(alerts))
        if taken:
            self._sent[alerts[0].severity].append(now)
            self._taken += alerts
            self._note_taken()
        else:
            log.warning("Route %s did not take %r; it will be sent again.", self._name, title)
            self._site.records.alerts.retry_later(alerts, self._name, now)
        return taken


def log_alerts(site: Site) -> None:
    if alerts := site.records.alerts.pending(LOG, time.time_ns()):
        for alert in alerts:
            level = logging.WARNING if alert.severity == "warning" else logging.INFO
            log.log(level, "%s", messages.line(alert, site.plant.timezone))
        site.records.alerts.delivered(alerts, LOG)
