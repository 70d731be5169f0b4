"""The real PgBouncer, in session mode and with TLS on offer, before a test cluster."""

import asyncio
import os
import shutil
from contextlib import asynccontextmanager, suppress

from tests.support.api import eventually
from tests.support.certificates import self_signed
from tests.support.postgres import PASSWORD, USER
from tests.support.servers import free_port


@asynccontextmanager
async def pgbouncer(cluster, url):
    """Gives `url` by way of the pooler, and the pooler's certificate."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "These tests need PgBouncer to be installed"
    port, folder = free_port(), cluster.folder
    certificate, key = self_signed(folder, "pooler.test")
    (folder / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={cluster.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"pool_mode = session\nauth_type = scram-sha-256\nauth_file = {folder / 'users'}\n"
        f"client_tls_sslmode = allow\nclient_tls_cert_file = {certificate}\n"
        f"client_tls_key_file = {key}\n"
    )
    user = ["--user", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
    process = await asyncio.create_subprocess_exec(program, *user, folder / "pgbouncer.ini")

    async def listens():
        assert process.returncode is None, "PgBouncer has exited"
        with suppress(OSError):
            (await asyncio.open_connection("127.0.0.1", port))[1].close()
            return True

    try:
        await eventually(listens)
        yield url.replace(f":{cluster.port}/", f":{port}/"), certificate
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()
