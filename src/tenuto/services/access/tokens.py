"""What a key is exchanged for: a JWT, so that a client can read when to renew it.

Any node can check one, and none is stored. Making one takes both the key's signer, which only the
database has, and its proof, which the database lacks.
"""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode

import msgspec

_HEADER = b'{"alg":"HS256","typ":"JWT"}'


class Claims(msgspec.Struct, frozen=True, omit_defaults=True):
    key_id: str = msgspec.field(name="sub")
    expires_second: int = msgspec.field(name="exp")
    proof: str
    id: str = msgspec.field(default="", name="jti")  # tells apart two logins in one second


def signed(claims: Claims, signer: str) -> str:
    text = f"{_base64(_HEADER)}.{_base64(msgspec.json.encode(claims))}"
    return f"{text}.{_base64(hmac.digest(signer.encode(), text.encode(), 'sha256'))}"


def unchecked_claims(token: str) -> Claims | None:
    try:
        _, claims, _ = token.split(".")
        return msgspec.json.decode(urlsafe_b64decode(claims + "=="), type=Claims)
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None


def _base64(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")
