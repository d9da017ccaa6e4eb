"""Prometheus metrics. No label contains a value that a client sent."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class ServerMetrics:
    """The collectors of one application, in a registry of their own."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.request_count = Counter(
            "boustro_requests", "Responses sent.", ["route", "status"], registry=registry
        )
        self.request_seconds = Histogram(
            "boustro_request_seconds", "Request latency.", ["route"], registry=registry
        )
        self.queue_length = Gauge("boustro_queued_requests", "POST requests in progress.", registry=registry)
        self.character_count = Counter(
            "boustro_characters", "Characters translated.", ["model"], registry=registry
        )
        self.batch_size = Histogram(
            "boustro_batch_requests",
            "Requests per batch.",
            buckets=[1, 2, 4, 8, 16, 32, 64, 128],
            registry=registry,
        )
