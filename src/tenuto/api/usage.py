"""/api/usage and /api/budgets: what runs have spent together, and labels' budgets."""

from collections.abc import Sequence

from tenuto.api.routing import Call, Routes
from tenuto.model.codec import Json
from tenuto.model.labels import checked, parse
from tenuto.model.roles import Need
from tenuto.model.totals import LabelBudget, UsageQuery

route = Routes("/api")


@route("GET", "/usage", needs=Need.READ)
async def usage(call: Call, criteria: UsageQuery, label: Sequence[str] = ()) -> Json:
    """Runs, model calls, tokens and cost over some days in UTC."""
    return await call.services.totals.report(criteria, parse(label))


@route("GET", "/budgets", needs=Need.READ)
async def label_budgets(call: Call) -> list[Json]:
    return await call.services.label_budgets.all()


@route("PUT", "/budgets/{name}/{value}", needs=Need.OPERATE)
async def put_label_budget(call: Call, name: str, value: str, body: LabelBudget) -> None:
    checked({name: value})
    await call.services.label_budgets.put(name, value, body)


@route("DELETE", "/budgets/{name}/{value}", needs=Need.OPERATE)
async def delete_label_budget(call: Call, name: str, value: str) -> None:
    await call.services.label_budgets.delete(name, value)
