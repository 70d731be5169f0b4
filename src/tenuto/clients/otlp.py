"""Sending spans to an OpenTelemetry collector. Slow to import, so only done when traces are on."""

import asyncio
import re
from importlib.metadata import version
from urllib.parse import urlsplit
from urllib.request import getproxies

import requests
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from tenuto.clients.proxies import is_loopback
from tenuto.model.errors import InvalidError
from tenuto.model.traces import Span

_NANOSECONDS_PER_MS = 1_000_000


class Collector:
    """Spans leave in batches, from a thread, so a slow collector holds up no run."""

    def __init__(self, endpoint: str) -> None:
        if not re.match(r"https?://[^/]", endpoint):
            raise InvalidError(
                "--otlp-endpoint must be an http or https URL, like http://host:4318"
            )
        session = None
        if getproxies().keys() - {"no"} and is_loopback(urlsplit(endpoint).hostname or ""):
            session = requests.Session()
            session.trust_env = False  # it would send even loopback to the proxy
        exporter = OTLPSpanExporter(f"{endpoint.rstrip('/')}/v1/traces", session=session)
        self._batches = BatchSpanProcessor(exporter)
        self._scope = InstrumentationScope("tenuto", version("tenuto"))
        ours = Resource.create({"service.name": "tenuto", "service.version": version("tenuto")})
        self._resource = ours.merge(OTELResourceDetector().detect())

    def export(self, span: Span) -> None:
        # No tracer is used: it would choose ids of its own, and hold each open span in memory.
        finished = ReadableSpan(
            span.name,
            context=_context(span.trace_id, span.id),
            parent=_context(span.trace_id, span.parent_id) if span.parent_id else None,
            resource=self._resource,
            attributes=span.attributes | ({"error.type": span.error} if span.error else {}),
            kind=SpanKind.CLIENT if span.is_client else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR if span.error else StatusCode.UNSET),
            start_time=span.started * _NANOSECONDS_PER_MS,
            end_time=span.ended * _NANOSECONDS_PER_MS,
            instrumentation_scope=self._scope,
        )
        self._batches.on_end(finished)

    async def aclose(self) -> None:
        """Send what is left."""
        await asyncio.to_thread(self._batches.shutdown)


def _context(trace_id: str, span_id: str) -> SpanContext:
    sampled = TraceFlags(TraceFlags.SAMPLED)
    return SpanContext(int(trace_id, 16), int(span_id, 16), is_remote=False, trace_flags=sampled)
