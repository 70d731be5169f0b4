"""A Bedrock client. boto3 signs and parses in a thread, while our session does the sending."""

import asyncio
from collections.abc import Iterator
from typing import Any

import boto3
import httpx2
from botocore import UNSIGNED
from botocore.awsrequest import AWSPreparedRequest, AWSResponse
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tenuto.clients.models.endpoint import Endpoint
from tenuto.clients.models.errors import ModelError

_DEFAULT_REGION = "us-east-1"


def bedrock_client(
    endpoint: Endpoint, http: httpx2.AsyncClient, loop: asyncio.AbstractEventLoop
) -> Any:
    settings = endpoint.settings
    signed = endpoint.key == settings.get("AWS_SECRET_ACCESS_KEY")
    if signed and "AWS_ACCESS_KEY_ID" not in settings:
        raise ModelError("AWS_SECRET_ACCESS_KEY is set, but AWS_ACCESS_KEY_ID is not")
    try:
        session = boto3.Session()
        ambient = not endpoint.key and _uses_machine_credentials(endpoint, session)
    except (BotoCoreError, ClientError) as error:
        raise ModelError(f"The machine's AWS credentials cannot be read: {error}") from None
    region = settings.get("AWS_REGION") or (ambient and session.region_name) or _DEFAULT_REGION
    bearer = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key and not signed else {}

    def send(request: AWSPreparedRequest, **_: object) -> AWSResponse:
        headers = dict(request.headers) | bearer
        sending = http.request(request.method, request.url, headers=headers, content=request.body)
        reply = asyncio.run_coroutine_threadsafe(sending, loop).result()
        return AWSResponse(request.url, reply.status_code, reply.headers, _Body(reply.content))

    client = session.client(
        "bedrock-runtime",
        region_name=region,
        endpoint_url=endpoint.base_url or None,
        aws_access_key_id=settings["AWS_ACCESS_KEY_ID"] if signed else None,
        aws_secret_access_key=endpoint.key if signed else None,
        aws_session_token=settings.get("AWS_SESSION_TOKEN") if signed else None,
        config=Config(
            signature_version="v4" if signed or ambient else UNSIGNED,  # which seeks no credentials
            defaults_mode="legacy",  # `auto` would ask the instance's metadata service
            ignore_configured_endpoint_urls=True,
            retries={"total_max_attempts": 1},
        ),
    )
    client.meta.events.register("before-send", send)
    return client


def _uses_machine_credentials(endpoint: Endpoint, session: boto3.Session) -> bool:
    """The standard chain is asked only for an address that the operator chose."""
    if "AWS_ACCESS_KEY_ID" in endpoint.settings:
        raise ModelError("AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not")
    if endpoint.trusted and session.get_credentials():
        return True
    if endpoint.base_url:  # a gateway may need no key
        return False
    keys = " or ".join(endpoint.provider.keys)
    if endpoint.trusted:
        raise ModelError(f"{keys} is not set, and the machine has no AWS profile or role")
    raise ModelError(
        "AWS_REGION is a stored secret, so the machine's AWS credentials are not used. "
        f"Store {keys} too, or set AWS_REGION in the environment"
    )


class _Body:
    """As much of urllib3's response as botocore reads."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def stream(self) -> Iterator[bytes]:
        yield self._content

    def close(self) -> None:
        """The connection was given back when the body had been read."""
