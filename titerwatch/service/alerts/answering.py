"""Acknowledging and shelving. Each returns the alert, and what to tell an actor who was not the first."""

import time

from titerwatch.errors import InputError
from titerwatch.service.site import Site
from titerwatch.storage.instants import show
from titerwatch.storage.records.alerts import Alert
from titerwatch.storage.records.audit import Actor


def acknowledge(site: Site, alert_id: str, actor: Actor) -> tuple[Alert, list[str]]:
    alert, first = site.records.alerts.acknowledge(alert_id, actor)
    if first:
        return alert, []
    when = show(alert.acknowledged, site.plant.timezone)
    kept = "Your note was added to it." if actor.why.strip() else "Nothing was changed."
    return alert, [f"{alert.acknowledged_by} had acknowledged this alert already, at {when}. {kept}"]


def batch_has_ended(site: Site, alert: Alert) -> bool:
    batch = site.records.batches.find(alert.batch) if alert.batch else None
    return batch is not None and batch.end is not None


def shelve(site: Site, alert_id: str, seconds: float, actor: Actor) -> tuple[Alert, list[str]]:
    with site.records.transaction():
        before = site.records.alerts.get(alert_id)
        if batch_has_ended(site, before):
            raise InputError(
                f"Batch {before.batch} has ended, and a shelf ends with its batch. Acknowledge the alert."
            )
        alert = site.records.alerts.shelve(alert_id, seconds, actor)
    if (before.shelved_until or 0) <= time.time_ns():
        return alert, []
    until = show(before.shelved_until, site.plant.timezone)
    return alert, [f"This replaces the shelf of {before.shelved_by}, until {until}: {before.shelved_why}"]
