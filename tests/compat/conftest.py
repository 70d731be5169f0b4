import pytest

from tests.support.sdk import Sdk


@pytest.fixture(scope="session")
def frameworks_sdk():
    """Other frameworks are slow to import. A worker in a process would import them again."""
    with Sdk(
        "conductor.ai.agents.runtime.runtime",
        "langgraph.graph",
        "tests.compat.frameworks.programs.translated",
        pins="frameworks",
        env={"CONDUCTOR_WORKER_ISOLATION": "thread", "OPENAI_AGENTS_DISABLE_TRACING": "1"},
    ) as sdk:
        yield sdk
