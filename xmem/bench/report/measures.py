"""A summary's metrics as the numbers that tables and plots show."""

from dataclasses import replace

from xmem.bench.folder import Row
from xmem.bench.metrics import Metric, metrics_of
from xmem.bench.metrics.costs import context_tokens, total_tokens
from xmem.bench.report.table import Number


def measured(described: Row | None, metric: Metric) -> Number | None:
    """A metric of a system, or of one of its categories, from a summary."""
    estimate = described["metrics"].get(metric.name) if described else None
    if estimate is None:
        return None
    number = with_interval(
        estimate, f",.{metric.decimals}f", metric.scale, metric.least, metric.most
    )
    return replace(number, better=metric.better)


def difference(pair: Row, metric: Metric) -> Number:
    reach = None if metric.least is None or metric.most is None else metric.most - metric.least
    spec = f"+,.{metric.decimals}f"
    return with_interval(pair["difference"], spec, metric.scale, reach and -reach, reach)


def with_interval(
    estimate: Row, spec: str, scale: float, least: float | None, most: float | None = None
) -> Number:
    """A t interval can reach past what is possible, and is cut there."""
    value, low, high = estimate["value"], estimate["low"], estimate["high"]
    if low is None:
        return Number(value * scale, spec)
    low, high = low if least is None else max(low, least), high if most is None else min(high, most)
    return Number(value * scale, spec, low * scale, high * scale)


def shown_in(summary: Row, part: str) -> list[Metric]:
    return [each for each in metrics_of(summary).values() if part in each.shown_in]


def main_metric(summary: Row) -> Metric:
    return metrics_of(summary)[summary["metric"]]


def cost_metric(summary: Row) -> Metric:
    """With no reader, the size of the context stands for the cost."""
    return context_tokens if is_retrieval_only(summary) else total_tokens


def is_retrieval_only(summary: Row) -> bool:
    return summary["config"]["retrieval_only"]


def may_decline(summary: Row) -> bool:
    return summary["config"].get("decline", False)


def headline(summary: Row) -> list[Metric]:
    """The few metrics that a terminal has room for, and that are split by category."""
    chosen = [main_metric(summary), *shown_in(summary, "headline"), cost_metric(summary)]
    return list({each.name: each for each in chosen}.values())


def categories(summary: Row) -> dict[str, str]:
    """The name of each category that was asked about."""
    asked = {key for system in summary["systems"].values() for key in system["categories"]}
    return {key: summary["data"]["categories"].get(key, key) for key in sorted(asked)}
