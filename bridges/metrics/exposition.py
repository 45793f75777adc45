"""The tally and the present state of the desk, in Prometheus' text format."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeVar

from prometheus_client import CollectorRegistry, ProcessCollector, core, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.registry import Collector

from bridges.metrics.series import Labels, Metric
from bridges.metrics.tally import Tally
from daemon.plugin import Channel, Context

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
PREFIX = "nightdesk_"

Key = TypeVar("Key", bound=Labels)


@dataclass(eq=False)
class _Desk(Collector):
    context: Context
    tally: Tally

    def collect(self) -> Iterator[core.Metric]:
        yield from map(_family, self.tally.metrics)
        yield from _gauges(self.context)


def render(context: Context, tally: Tally) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Desk(context, tally))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


def _family(metric: Metric) -> core.Metric:
    name = PREFIX + metric.name
    if not metric.buckets:
        counter = core.CounterMetricFamily(name, metric.help, labels=metric.labels)
        for labels, value in metric.sums.items():
            counter.add_metric(labels, value)
        return counter
    histogram = core.HistogramMetricFamily(name, metric.help, labels=metric.labels)
    bounds = [*(str(float(bound)) for bound in metric.buckets), "+Inf"]
    for labels, value in metric.sums.items():
        counts = accumulate(metric.counts.get(labels, [0] * len(bounds)))
        histogram.add_metric(labels, list(zip(bounds, counts, strict=True)), value)
    return histogram


def _gauge(name: str, help: str, values: Mapping[Key, float], *labels: str) -> core.Metric:
    gauge = core.GaugeMetricFamily(PREFIX + name, help, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge


def _gauges(context: Context) -> Iterator[core.Metric]:
    pending, budget = context.approvals.pending(), context.budget
    oldest = max(context.now() - pending[0].created, 0) if pending else 0
    today = budget.spent_since(budget.today().start).usd
    for name, help, value in (
        ("approvals_pending", "Approvals that wait for a person", len(pending)),
        ("oldest_approval_seconds", "How long the oldest of them has waited", oldest),
        ("spend_today_usd", "Spend since the budget's day began", today),
        ("away", "1 while the owner is away", context.desk.away),
        ("paused", "1 while all work is paused", context.desk.paused),
    ):
        yield _gauge(name, help, {(): value})

    states = Counter(who.state for who in context.conversations.live())
    live = {(state,): states[state] for state in ("idle", "working", "waiting")}
    yield _gauge("conversations", "Live conversations", live, "state")
    shares = {(c.name, c.agent): c.used / c.limit if c.limit else 1 for c in budget.ceilings()}
    yield _gauge("ceiling_used_ratio", "How much of a ceiling is used", shares, "ceiling", "agent")
    depths = {(channel,): depth for channel, depth in context.notices.depths().items()}
    yield _gauge("outbox_depth", "Messages and edits that wait to go out", depths, "channel")
    health = {(n,): c.health().reachable for n, c in context.providers(Channel).items()}
    yield _gauge("channel_up", "1 while a channel reaches the owner", health, "channel")
    plugins = {
        (name, state): flag["state"] == state
        for name, flag in context.status.section("flags").items()
        for state in ("off", "running", "failed")
    }
    yield _gauge("plugin_state", "1 for the state that a plug-in is in", plugins, "plugin", "state")
