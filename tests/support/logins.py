"""Keys for a server in the test's own process."""

from tenuto.model.roles import Role


async def new_login(server, role, prefix="CONDUCTOR"):
    """The variables of a new key, which is named after its role."""
    key, secret = await server.app.services.keys.create(role, Role(role))
    return {f"{prefix}_AUTH_KEY": key.id, f"{prefix}_AUTH_SECRET": secret}


async def new_secret(server, role):
    return (await new_login(server, role))["CONDUCTOR_AUTH_SECRET"]


async def lock(server):
    """From now on the server needs a key, and the test's own calls carry an admin's."""
    server.http.headers["Authorization"] = f"Bearer {await new_secret(server, 'admin')}"
