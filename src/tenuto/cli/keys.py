"""`tenuto keys`: access keys, changed in the database itself, so that the first needs no key."""

from dataclasses import asdict
from pathlib import Path

from tenuto import app
from tenuto.cli import layout, terminal
from tenuto.model.addresses import without_password
from tenuto.model.codec import iso_time, whole_characters
from tenuto.model.errors import NotFoundError
from tenuto.model.labels import as_pairs, parse
from tenuto.model.roles import Key, Need, Role


async def create(
    db: str, name: str, role: Role, secrets: list[str], labels: list[str], as_json: bool
) -> None:
    async with app.keys_in(db) as keys:
        key, secret = await keys.create(name, role, secrets, parse(labels))
    place = without_password(db) if "://" in db else Path(db).expanduser().resolve()
    terminal.say(f"Made the {role} key {name} in {place}. Its secret is shown only now.")
    if as_json:
        terminal.write_json(asdict(key) | {"secret": secret})
    else:
        terminal.show(f"CONDUCTOR_AUTH_KEY={key.id}")
        terminal.show(f"CONDUCTOR_AUTH_SECRET={secret}")


async def show(db: str, as_json: bool) -> None:
    async with app.keys_in(_existing(db)) as keys:
        found = await keys.list()
    if as_json:
        terminal.write_json([asdict(key) for key in found])
    elif found:
        heads = ("ID", "NAME", "ROLE", "CREATED", "REVOKED", "SECRETS", "LABELS")
        layout.table(heads, [_row(key) for key in found])
    else:
        terminal.say("No keys, so the server is open. Make one with `tenuto keys create`")


async def revoke(db: str, name_or_id: str) -> None:
    async with app.keys_in(_existing(db)) as keys:
        await keys.revoke(whole_characters(name_or_id))
    terminal.show(f"Revoked {name_or_id}", "green")


def _existing(db: str) -> str:
    if "://" not in db and not Path(db).expanduser().exists():
        raise NotFoundError(f"There is no database at {db}. Name yours with --db")
    return db


def _row(key: Key) -> list[str]:
    revoked = iso_time(key.revoked) if key.revoked else "-"
    secrets = "all" if key.may(Need.OPERATE) else ",".join(key.secrets) or "-"
    labels = ",".join(as_pairs(key.labels)) or "-"
    return [
        key.id,
        key.name,
        key.role,
        iso_time(key.created),
        revoked,
        "-" if key.labels else secrets,
        labels,
    ]
