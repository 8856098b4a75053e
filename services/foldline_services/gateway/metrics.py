"""The metrics that reveal undelivered replies."""

import time

from prometheus_client import Gauge

from foldline_services.gateway.outbox import Outbox

_PENDING_COUNT = Gauge("foldline_gateway_replies_owed", "Accepted requests whose reply has not been mailed")
_OLDEST_AGE = Gauge("foldline_gateway_oldest_reply_age_seconds", "Time since the oldest of those was accepted")


def register_metrics(outbox: Outbox) -> None:
    """Make the gauges read `outbox` at each scrape."""
    _PENDING_COUNT.set_function(lambda: len(outbox.list_pending_replies()))
    _OLDEST_AGE.set_function(
        lambda: max((time.time() - reply.accept_time for reply in outbox.list_pending_replies()), default=0)
    )
