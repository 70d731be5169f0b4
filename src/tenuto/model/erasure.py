"""Erasing all that has some labels: what is asked, and what is answered."""

from tenuto.model.labels import Labels
from tenuto.model.wire import Wire


class ErasureRequest(Wire):
    labels: Labels
    usage: bool = False  # the usage totals go too
    dry_run: bool = False


class ErasureReport(Wire, omit_defaults=False):
    """What had the labels when the request came."""

    runs: int
    live_runs: int
    conversations: int
    files: int
    schedules: int
    firings: int
    kept_runs: list[str]  # they lack the labels, but began or resumed a run that has them
    id: str = ""
    done: bool = False


class PendingErasures(Wire):
    pending: list[str]
