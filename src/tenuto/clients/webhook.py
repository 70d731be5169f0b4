"""Posting to the operator's webhook, signed as the Standard Webhooks specification says."""

import hmac
import time
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress

import aiohttp

from tenuto.clients.guard import EgressRefusedError
from tenuto.clients.http import describe_failure
from tenuto.model.addresses import is_web_address
from tenuto.model.errors import InvalidError
from tenuto.model.limits import WEBHOOK_SECONDS

_URL = "TENUTO_WEBHOOK_URL"
_SECRET = "TENUTO_WEBHOOK_SECRET"
_SHORTEST_KEY_BYTES = 24


class Webhook:
    def __init__(self, session: aiohttp.ClientSession, url: str, key: bytes) -> None:
        self._session = session
        self._url = url
        self._key = key

    async def post(self, message_id: str, body: bytes) -> str | None:
        """Returns why the receiver did not take the message, if it did not."""
        sent = str(int(time.time()))
        signature = hmac.digest(self._key, f"{message_id}.{sent}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": sent,
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
        timeout = aiohttp.ClientTimeout(total=WEBHOOK_SECONDS, ceil_threshold=float("inf"))
        try:
            async with self._session.post(
                self._url, data=body, headers=headers, timeout=timeout, allow_redirects=False
            ) as reply:
                return None if 200 <= reply.status < 300 else f"it answered {reply.status}"
        except (aiohttp.ClientError, TimeoutError, EgressRefusedError) as error:
            return describe_failure(error)


def configured_webhook(
    session: aiohttp.ClientSession, environ: Mapping[str, str]
) -> Webhook | None:
    url, secret = environ.get(_URL, ""), environ.get(_SECRET, "")
    if not url and not secret:
        return None
    if not is_web_address(url):
        raise InvalidError(f"{_URL} must be an http or https address")
    return Webhook(session, url, _key_in(secret))


def _key_in(secret: str) -> bytes:
    with suppress(ValueError):
        key = b64decode(secret.removeprefix("whsec_"), validate=True)
        if len(key) >= _SHORTEST_KEY_BYTES:
            return key
    raise InvalidError(
        f"{_SECRET} must be {_SHORTEST_KEY_BYTES} or more bytes in base64: "
        "make one with `openssl rand -base64 32`"
    )
