"""The commands and their options. Each imports its work only when it runs, so help is quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer, echo

from tenuto.model.errors import TenutoError

main = Typer(
    help="A server for durable AI agents that runs Conductor workflows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_WORKERS_HELP = "A module, or a .py file, of @tenuto.worker functions. May be repeated."
_Server = Annotated[
    str, Option(envvar="CONDUCTOR_SERVER_URL", metavar="URL", help="The server; ends in /api.")
]
_LOCAL_SERVER = "http://127.0.0.1:8080/api"
_PublicEgressOnly = Annotated[
    bool,
    Option(
        "--public-egress-only",
        envvar="TENUTO_PUBLIC_EGRESS_ONLY",
        help="Refuse calls from workflows and agents to private addresses.",
    ),
]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        echo(f"tenuto {version('tenuto')}")
        raise Exit


@main.callback()
def tenuto(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@main.command()
def serve(
    host: Annotated[
        str, Option(envvar="TENUTO_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option(envvar="TENUTO_PORT", min=0, max=65535, help="The port; 0 takes a free one.")
    ] = 8080,
    db: Annotated[
        str,
        Option(
            envvar="TENUTO_DB", metavar="PATH|URL", help="A SQLite file, or a postgresql:// URL."
        ),
    ] = "tenuto.db",
    no_agents: Annotated[
        bool, Option("--no-agents", envvar="TENUTO_NO_AGENTS", help="Turn the agent runtime off.")
    ] = False,
    workers: Annotated[
        list[str] | None, Option(envvar="TENUTO_WORKERS", metavar="MODULE", help=_WORKERS_HELP)
    ] = None,
    remote_tasks: Annotated[
        list[str] | None,
        Option(
            envvar="TENUTO_REMOTE_TASKS",
            metavar="TYPE",
            help="A task type, such as AGENT, to leave to workers. May be repeated.",
        ),
    ] = None,
    public_egress_only: _PublicEgressOnly = False,
    a2a: Annotated[
        bool, Option("--a2a", envvar="TENUTO_A2A", help="Serve agents and workflows over A2A.")
    ] = False,
    # Conductor's name for the same switch.
    agentspan_embedded: Annotated[bool, Option(envvar="AGENTSPAN_EMBEDDED", hidden=True)] = True,
) -> None:
    """Run the server."""
    from tenuto.cli.serve import serve

    with _errors_in_one_line():
        agents = agentspan_embedded and not no_agents
        serve(host, port, db, agents, workers or [], remote_tasks or [], public_egress_only, a2a)


@main.command()
def worker(
    server: _Server,
    modules: Annotated[
        list[str] | None,
        Argument(metavar="[MODULE]...", help="Modules, or .py files, of @tenuto.worker functions."),
    ] = None,
    runtime: Annotated[
        str, Option(metavar="URL", help="Where agents run, if not on the server; ends in /api.")
    ] = "",
    domain: Annotated[str, Option(metavar="NAME", help="Take only this domain's tasks.")] = "",
    concurrency: Annotated[
        int, Option(min=1, max=1000, help="The most tasks of each type to hold at once.")
    ] = 100,
    no_agents: Annotated[bool, Option("--no-agents", help="Take no AGENT tasks.")] = False,
    public_egress_only: _PublicEgressOnly = False,
) -> None:
    """Do a server's AGENT tasks, and its tasks for your functions."""
    from tenuto.app import load_workers
    from tenuto.cli.worker import worker
    from tenuto.remote.worker import WorkerSettings

    with _errors_in_one_line():
        settings = WorkerSettings(
            server=server,
            runtime=runtime,
            functions=load_workers(modules or []),
            agents=not no_agents,
            domain=domain,
            concurrency=concurrency,
            public_egress_only=public_egress_only,
        )
        worker(settings)


@main.command()
def run(
    workflow: Annotated[Path, Argument(metavar="WORKFLOW.json", help="The workflow's definition.")],
    agent: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An agent to deploy first. May be repeated.")
    ] = None,
    input: Annotated[
        list[str] | None,
        Option(metavar="KEY=TEXT", help="An input; KEY:=JSON gives any value. May be repeated."),
    ] = None,
    workers: Annotated[list[str] | None, Option(metavar="MODULE", help=_WORKERS_HELP)] = None,
    model: Annotated[
        str | None, Option(metavar="PROVIDER/NAME", help="The model for every agent.")
    ] = None,
    answer: Annotated[
        str | None, Option(metavar="TEXT", help="Answers HUMAN tasks when there is no terminal.")
    ] = None,
    db: Annotated[
        str | None, Option(metavar="PATH", help="A SQLite file to use in place of a temporary one.")
    ] = None,
    public_egress_only: _PublicEgressOnly = False,
) -> None:
    """Run one workflow: its steps on stderr, its output on stdout."""
    from tenuto.cli.run import Job, run

    with _errors_in_one_line():
        job = Job(workflow, agent or [], input or [], model)
        completed = run(job, db, workers or [], answer, public_egress_only)
    raise Exit(0 if completed else 1)


@main.command()
def why(
    id: Annotated[str, Argument(metavar="ID", help="A workflow's or an agent run's id.")],
    server: _Server = _LOCAL_SERVER,
    as_json: Annotated[bool, Option("--json", help="Print the server's reply as JSON.")] = False,
) -> None:
    """Say why a run is not moving, and what to do."""
    from tenuto.cli.why import why

    with _errors_in_one_line():
        why(server, id, as_json)


@main.command()
def copy(
    source: Annotated[
        str,
        Option(
            "--from",
            metavar="PATH",
            help="The SQLite file of a stopped server.",
        ),
    ],
    target: Annotated[
        str, Option("--to", metavar="URL", help="An empty database, as postgresql://...")
    ],
) -> None:
    """Copy a SQLite database to PostgreSQL, with its runs in flight."""
    from tenuto.cli.copy import copy

    with _errors_in_one_line():
        copy(source, target)


@main.command()
def export(
    id: Annotated[str, Argument(metavar="ID", help="A workflow's or an agent run's id.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Where to write, if not stdout.")
    ] = None,
    server: _Server = _LOCAL_SERVER,
) -> None:
    """Write a run and its children to one file, without secrets."""
    from tenuto.cli.recordings import export

    with _errors_in_one_line():
        export(server, id, output)


@main.command()
def replay(
    file: Annotated[Path, Argument(metavar="FILE", help="What `tenuto export` wrote.")],
    agent: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Replaces the recorded agent of its name. May be repeated."),
    ] = None,
) -> None:
    """Run a recording again offline, and show the first request that differs."""
    from tenuto.cli.recordings import replay

    with _errors_in_one_line():
        same = replay(file, agent or [])
    raise Exit(0 if same else 1)


@contextmanager
def _errors_in_one_line() -> Iterator[None]:
    from tenuto.cli.terminal import say

    try:
        yield
    except TenutoError as error:
        say(f"tenuto: {error}", "red")
        raise Exit(1) from error
