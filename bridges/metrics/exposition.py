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
class _DeskCollector(Collector):
    context: Context
    tally: Tally

    def collect(self) -> Iterator[core.Metric]:
        yield from map(_family, self.tally.metrics)
        yield from _desk_gauges(self.context)
        yield from _labelled_gauges(self.context)


def render(context: Context, tally: Tally) -> bytes:
    registry = CollectorRegistry()
    registry.register(_DeskCollector(context, tally))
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


def _desk_gauges(context: Context) -> Iterator[core.Metric]:
    pending = context.approvals.pending()
    oldest = max(context.now() - pending[0].created, 0) if pending else 0
    today = context.budget.spent_since(context.budget.today().start).usd
    for name, help, value in (
        ("approvals_pending", "Approvals that wait for a person", len(pending)),
        ("oldest_approval_seconds", "How long the oldest of them has waited", oldest),
        ("spend_today_usd", "Spend since the budget's day began", today),
        ("away", "1 while the owner is away", context.desk.away),
        ("paused", "1 while all work is paused", context.desk.paused),
    ):
        yield _gauge(name, help, {(): value})


def _labelled_gauges(context: Context) -> Iterator[core.Metric]:
    states = Counter(conversation.state for conversation in context.conversations.live())
    live = {(state,): states[state] for state in ("idle", "working", "waiting")}
    yield _gauge("conversations", "Live conversations", live, "state")

    shares = {
        (ceiling.name, ceiling.agent): ceiling.used / ceiling.limit if ceiling.limit else 1
        for ceiling in context.budget.ceilings()
    }
    yield _gauge("ceiling_used_ratio", "How much of a ceiling is used", shares, "ceiling", "agent")

    depths = {(channel,): depth for channel, depth in context.notices.depths().items()}
    yield _gauge("outbox_depth", "Messages and edits that wait to go out", depths, "channel")

    channels = context.providers(Channel)
    health = {(name,): channel.health().reachable for name, channel in channels.items()}
    yield _gauge("channel_up", "1 while a channel reaches the owner", health, "channel")

    plugins = {
        (plugin.name, state): plugin.state == state
        for plugin in context.queries.plugins()
        for state in ("off", "running", "failed")
    }
    yield _gauge("plugin_state", "1 for the state that a plug-in is in", plugins, "plugin", "state")
