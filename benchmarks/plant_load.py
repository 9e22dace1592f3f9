"""What the scale and soak runs share: a node-opcua server with many units, and readings of the daemon."""

import urllib.request
from collections import Counter

import psutil
from prometheus_client.parser import text_string_to_metric_families

from rigs.opcua import NodeServer


def idle_server(folder, units, tags, since):
    """`since` is in nanoseconds."""
    idle = {**dict.fromkeys(tags, -1.0), "batch": ""}
    at = since // 1_000_000
    variables = {
        f"{unit}.{tag}": {"value": value, "time": at} for unit in units for tag, value in idle.items()
    }
    return NodeServer(folder, variables=variables)


def sample_rows(unit, batch, rows, start):
    """What the server plays for some rows of a batch. A missing value has a bad status."""
    return [
        (f"{unit}.{tag}", start + round(time * 1e9), *((value, 0) if value == value else (0.0, 0x808C0000)))
        for time, values in zip(batch.time[rows].tolist(), batch.values[rows].tolist(), strict=True)
        for tag, value in zip(batch.tags, values, strict=True)
    ]


def metrics(port):
    """Keyed by the metric's name, or by (name, label value)."""
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
        families = text_string_to_metric_families(reply.read().decode())
    found = Counter()
    for sample in (each for family in families for each in family.samples):
        found[(sample.name, *sample.labels.values()) if sample.labels else sample.name] = sample.value
    return found


def family(daemon):
    """The daemon's process, then its workers."""
    parent = psutil.Process(daemon.process.pid)
    return [parent, *(child for child in parent.children() if "spawn_main" in " ".join(child.cmdline()))]


def cpu_seconds(pid):
    """The process's own, that of its children that have ended, and each living child's."""
    process = psutil.Process(pid)
    times = process.cpu_times()
    children = [sum(each.cpu_times()[:4]) for each in process.children(recursive=True)]
    return [sum(times[:2]), sum(times[2:4]), *children]


def mean_job_seconds(before, after, job):
    total, count = ((f"titerwatch_job_duration_seconds_{part}", job) for part in ("sum", "count"))
    return (after[total] - before[total]) / max(after[count] - before[count], 1)
