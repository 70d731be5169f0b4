"""`tenuto keys`, and the commands that use a key."""

import pytest

from tests.support.api import eventually
from tests.support.commands import tenuto
from tests.support.servers import Server

pytestmark = pytest.mark.full


async def test_a_key_is_made_used_and_revoked_beside_a_running_server(any_db):
    async def status_is(status, **headers):
        return (await server.send("GET", "/version", headers=headers)).status == status

    async with Server(any_db) as server:
        made = await tenuto("keys", "create", "ada", "--role=viewer", "--db", any_db)
        login = dict(line.split("=") for line in made.stdout.splitlines())
        env = {"CONDUCTOR_SERVER_URL": f"{server.url}/api", **login}
        await eventually(lambda: status_is(401))
        assert (await tenuto("runs", "--json", env=env)).output == []

        assert (await tenuto("keys", "revoke", "ada", "--db", any_db)).code == 0
        bearer = f"Bearer {login['CONDUCTOR_AUTH_SECRET']}"
        await eventually(lambda: status_is(401, Authorization=bearer))

    [key] = (await tenuto("keys", "list", "--json", "--db", any_db)).output
    assert key.pop("revoked") >= key.pop("created")
    assert key == {
        "id": login["CONDUCTOR_AUTH_KEY"],
        "name": "ada",
        "role": "viewer",
        "secrets": [],
        "labels": {},
    }


async def test_only_create_makes_a_database_and_it_says_where(tmp_path):
    assert "no database at tenuto.db" in (await tenuto("keys", "list", cwd=tmp_path)).error
    assert list(tmp_path.iterdir()) == []

    made = await tenuto("keys", "create", "ada", "--role=admin", "--json", cwd=tmp_path)
    listed = await tenuto("keys", "list", cwd=tmp_path)

    assert str(tmp_path / "tenuto.db") in made.stderr
    assert listed.stdout.splitlines()[1].split()[:3] == [made.output["id"], "ada", "admin"]
    assert "no key named bob" in (await tenuto("keys", "revoke", "bob", cwd=tmp_path)).error


async def test_secrets_are_granted_to_a_workers_key_and_to_no_other(tmp_path):
    def create(*flags):
        return tenuto("keys", "create", "bob", *flags, cwd=tmp_path)

    assert "every secret" in (await create("--role=operator", "--secret=A")).error
    assert "no use for one" in (await create("--role=viewer", "--secret=A")).error
    assert "A secret's name" in (await create("--role=worker", "--secret=A B")).error
    await create("--role=worker", "--secret=B", "--secret=A")
    assert (await tenuto("keys", "list", cwd=tmp_path)).stdout.split()[-2] == "A,B"


async def test_a_key_is_scoped_by_its_labels(tmp_path):
    flags = "--role=viewer", "--label=team=a", "--json"
    made = await tenuto("keys", "create", "ann", *flags, cwd=tmp_path)
    assert made.output["labels"] == {"team": "a"}
    assert (await tenuto("keys", "list", cwd=tmp_path)).stdout.split()[-1] == "team=a"
