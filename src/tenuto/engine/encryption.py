"""Encrypting secrets, with a key that is kept outside the database."""

import os
from hashlib import sha256
from pathlib import Path
from secrets import token_bytes, token_hex
from tempfile import mkstemp
from typing import TYPE_CHECKING

from tenuto.model.errors import InvalidError, UnavailableError, UnsupportedError
from tenuto.store.disk import sync

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12
_SHORTEST_KEY = 32


class Encryption:
    """AES-256-GCM. The name is authenticated too, so a value moved to another row is refused."""

    def __init__(self, given_key: str, key_file: Path | None) -> None:
        """`key_file` is used if no key is given, and made when the first secret is encrypted."""
        self._key = given_key.strip().encode(errors="surrogateescape")
        if 0 < len(self._key) < _SHORTEST_KEY:
            raise InvalidError(
                f"TENUTO_SECRET_KEY needs at least {_SHORTEST_KEY} characters: "
                "make one with `openssl rand -hex 32`"
            )
        self._file = None if self._key else key_file

    def encrypt(self, name: str, value: str) -> bytes:
        if not (self._key or self._file):
            raise UnsupportedError(
                "Storing a secret on PostgreSQL needs TENUTO_SECRET_KEY, the same on every node"
            )
        try:
            if self._file and not self._file.exists():
                _write_privately(self._file, self._key or token_hex(32).encode())
            cipher = self._cipher()
        except OSError as error:
            raise UnavailableError(f"Cannot use the key {self._file}: {error.strerror}") from error
        nonce = token_bytes(_NONCE_BYTES)
        return nonce + cipher.encrypt(nonce, value.encode(), name.encode())

    def decrypt(self, name: str, encrypted: bytes) -> str:
        from cryptography.exceptions import InvalidTag

        nonce, body = encrypted[:_NONCE_BYTES], encrypted[_NONCE_BYTES:]
        try:
            return self._cipher().decrypt(nonce, body, name.encode()).decode()
        except (InvalidTag, OSError) as error:
            raise InvalidError(
                f"The secret {name} cannot be decrypted: {self._file or 'TENUTO_SECRET_KEY'} does "
                "not hold the key that it was stored with. Restore that, or store the secret again"
            ) from error

    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # slow to import

        if self._file and not self._key:
            self._key = self._file.read_bytes().strip()
            if len(self._key) < _SHORTEST_KEY:
                self._key = b""
                raise InvalidError(f"The key {self._file} has under {_SHORTEST_KEY} characters")
        return AESGCM(sha256(self._key).digest())


def _write_privately(path: Path, content: bytes) -> None:
    """Whole and on disk, for the owner alone, before anything that depends on it is committed."""
    descriptor, draft = mkstemp(dir=path.parent, prefix=path.name)
    with os.fdopen(descriptor, "wb") as file:
        file.write(content)
    sync(Path(draft))
    Path(draft).replace(path)
    sync(path.parent)
