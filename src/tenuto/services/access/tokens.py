"""What a key is exchanged for: a JWT, so that a client can read when to renew it.

Any node can check one, and none is stored. Making one takes both the key's signer, which only the
database has, and its proof, which the database lacks.
"""

import msgspec


class Claims(msgspec.Struct, frozen=True, omit_defaults=True):
    key_id: str = msgspec.field(name="sub")
    expires_second: int = msgspec.field(name="exp")
    proof: str
    id: str = msgspec.field(default="", name="jti")  # tells apart two logins in one second


def signed(claims: Claims, signer: str) -> str:
    import jwt  # slow to import, and unused on a server with no keys

    return jwt.encode(msgspec.to_builtins(claims), signer, "HS256")


def unchecked_claims(token: str) -> Claims | None:
    import jwt

    try:
        return msgspec.convert(jwt.decode(token, options={"verify_signature": False}), Claims)
    except (jwt.InvalidTokenError, ValueError, RecursionError, msgspec.ValidationError):
        return None
