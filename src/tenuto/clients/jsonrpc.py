"""JSON-RPC over HTTP, for MCP and A2A, with each failure sorted by whether a retry can help.

An `InvalidError` is final. Any other `TenutoError` is transient.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from tenuto.clients.http import TooLargeError, describe_failure, excerpt, is_transient
from tenuto.model.codec import as_text
from tenuto.model.errors import InvalidError, TenutoError, UnavailableError
from tenuto.model.traces import trace_carrier

NO_SUCH_METHOD = -32601
FINAL_CODES = {-32700, -32600, NO_SUCH_METHOD, -32602}


class RefusedError(InvalidError):
    """The server refused the request. `code` is JSON-RPC's, or else the HTTP status."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Failures:
    """Makes errors of a server's bad replies, hiding any credential that it echoed."""

    def __init__(self, protocol: str, final_codes: Collection[int], secrets: list[str]) -> None:
        self._protocol, self._final_codes, self._secrets = protocol, final_codes, secrets

    def of_status(self, status: int, body: bytes) -> TenutoError:
        message = f"HTTP {status}: {self.quote(body)}"
        return UnavailableError(message) if is_transient(status) else RefusedError(status, message)

    def result(self, reply: Any, kind: type = object) -> Any:
        """The reply's result, which must be a `kind`. A JSON-RPC error is raised."""
        match reply:
            case {"error": {"code": int(code)} as error}:
                message = f"{self._protocol} error {code}: {self.quote(error.get('message', ''))}"
                if code in self._final_codes:
                    raise RefusedError(code, message)
                raise UnavailableError(message)
            case {"result": result} if isinstance(result, kind):
                return result
        raise UnavailableError(f"the reply is not JSON-RPC: {self.quote(reply)}")

    def quote(self, said: Any) -> str:
        text = said.decode(errors="replace") if isinstance(said, bytes) else as_text(said)
        return excerpt(text, self._secrets)


@contextmanager
def sorting_failures() -> Iterator[None]:
    """Put this around a request and the reading of its reply."""
    try:
        yield
    except TooLargeError as error:  # it would be as large the next time
        raise InvalidError(str(error)) from error
    except (aiohttp.ClientError, TimeoutError) as error:
        raise UnavailableError(describe_failure(error)) from error
    except ValueError as error:
        raise InvalidError("'headers' or the address cannot be sent over HTTP") from error


def credentials_in(headers: Mapping[str, str]) -> list[str]:
    """Each value's last word, since a server may echo a token without "Bearer"."""
    return [word for value in headers.values() for word in value.split()[-1:]]


def traced_headers(*layers: Mapping[str, str]) -> CIMultiDict[str]:
    """The trace's headers and then each layer's. A later value replaces an earlier one."""
    headers = CIMultiDict(trace_carrier())
    for layer in layers:
        headers.update(layer)
    return headers


def http_url(text: str, whose: str = "an agent's") -> URL:
    with suppress(ValueError):
        url = URL(text.strip())
        if url.scheme in ("http", "https") and url.host:
            return url
    raise InvalidError(f"{whose} address must be an http or https URL")
