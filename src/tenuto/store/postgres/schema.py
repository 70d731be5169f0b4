"""Bringing a PostgreSQL database to this release's format, one node at a time."""

import asyncpg

from tenuto.model.addresses import without_password
from tenuto.model.errors import InvalidError, UnavailableError
from tenuto.store import migrations
from tenuto.store.postgres.pool import Pool

_LOCK = int.from_bytes(b"Tnto")


async def migrate(url: str) -> None:
    pool, name = Pool(url, seconds=None), without_password(url)
    try:
        async with pool.connection() as db, db.transaction():
            await db.execute(f"""
                SELECT pg_advisory_xact_lock({_LOCK});
                CREATE TABLE IF NOT EXISTS migrations (number BIGINT PRIMARY KEY)""")
            applied = await db.fetchval("SELECT coalesce(max(number), 0) FROM migrations")
            for number, script in migrations.pending("postgres", applied, name):
                await db.execute(f"{script}; INSERT INTO migrations VALUES ({number})")
    except ValueError:  # its text may quote a piece of the password
        raise InvalidError(
            f"Cannot open the database {name}: the URL is malformed. "
            "Check its port, and percent-encode any of / ? # @ [ ] in its password"
        ) from None
    except (UnavailableError, asyncpg.PostgresError) as error:
        raise InvalidError(f"Cannot open the database {name}: {error.__cause__ or error}") from None
    finally:
        pool.close()
