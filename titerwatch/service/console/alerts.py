"""Alerts as the console lists them: each warning with its news."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from titerwatch.service.alerts.answering import batch_has_ended
from titerwatch.service.site import Site
from titerwatch.service.views import view
from titerwatch.storage.records.alerts import Alert


def alert_views(site: Site, alerts: Sequence[Alert]) -> list[dict[str, Any]]:
    """`updates` are the alerts that follow one, oldest first. Its end is among them."""
    updates = defaultdict(list)
    for batch in {alert.batch for alert in alerts if alert.batch and alert.severity == "warning"}:
        for later in site.records.alerts.of_batch(batch):
            if later.follows:
                updates[later.follows].append(view(site, later))
    one_of_each = {alert.batch: alert for alert in alerts}
    ended = {batch: batch_has_ended(site, alert) for batch, alert in one_of_each.items()}
    return [
        view(site, alert) | {"updates": updates[alert.id], "batch_ended": ended[alert.batch]}
        for alert in alerts
    ]
