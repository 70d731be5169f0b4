"""The SQL that keeps a search inside the current scope."""

from typing import Any

from tenuto.model.scopes import current_scope


def in_scope(number: str, values: list[Any]) -> list[str]:
    """Tests of the column `number`, which holds a run's. Their parameters are added to `values`."""
    tests = []
    for label in current_scope.get().items():
        values += label
        wanted = f"name = ${len(values) - 1} AND value = ${len(values)}"
        tests.append(f"{number} IN (SELECT execution FROM labels WHERE {wanted})")
    return tests
