"""What registration says of a task type that is nearly a built-in one."""

import pytest

from tenuto.model.definitions import WorkflowTask
from tenuto.rules.definitions.task_types import task_warnings


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        ("agent", " (did you mean AGENT?)"),
        ("subWorkflow", " (did you mean SUB_WORKFLOW?)"),
        ("EVENT", ""),
    ],
)
def test_the_warning_suggests_a_close_type(written, hint):
    [warning] = task_warnings(WorkflowTask(name="a", task_reference_name="a", type=written))
    assert warning.startswith(f"the type {written} is not built in{hint}, so")
