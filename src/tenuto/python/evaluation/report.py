"""An evaluation's results, as values, a table, JSON and a page."""

from dataclasses import asdict, dataclass
from importlib.resources import files
from statistics import fmean

from tenuto.model.codec import Json, as_text
from tenuto.python.evaluation.outcomes import Outcome, total_cost

ORIGINAL = "original"


@dataclass(frozen=True)
class Results:
    """One candidate's outcomes, or the originals, case by case. None is a run that was not made."""

    outcomes: list[Outcome | None]
    originals: list[Outcome]
    score_names: list[str]

    @property
    def ran(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome]

    @property
    def scores(self) -> dict[str, float]:
        """Each mean is over all cases. One with no score counts as 0, so a gap never helps."""
        return {
            name: fmean(each.scores.get(name, 0) if each else 0 for each in self.outcomes)
            for name in self.score_names
        }

    @property
    def changed_calls(self) -> int:
        """The calls that are new, and those that are no longer made."""
        return sum(
            len(outcome.calls_not_in(original)) + len(original.calls_not_in(outcome))
            for outcome, original in zip(self.outcomes, self.originals, strict=True)
            if outcome
        )

    @property
    def unrecorded(self) -> int:
        return sum(outcome.unrecorded for outcome in self.ran)

    def totals(self) -> Json:
        return {
            "runs": len(self.ran),
            "answered": sum(not outcome.error for outcome in self.ran),
            "scores": self.scores,
            "calls": sum(len(outcome.calls) for outcome in self.ran),
            "changedCalls": self.changed_calls,
            "unrecorded": self.unrecorded,
            "tokens": sum(outcome.tokens for outcome in self.ran),
            "cost": total_cost([outcome.cost for outcome in self.ran]),
            "meanSeconds": fmean(outcome.seconds for outcome in self.ran) if self.ran else 0,
        }


@dataclass(frozen=True)
class Evaluation:
    """`evaluation[name]` is a candidate's `Results`. Printing it gives the table."""

    original: Results
    candidates: dict[str, Results]
    problems: list[str]  # why a run or a score is missing

    def __getitem__(self, name: str) -> Results:
        return self.candidates[name]

    def under(self, least: float) -> list[str]:
        """A line for each of a candidate's scores whose mean is under `least`."""
        return [
            f"{candidate}: {name} is {mean:.3f}, under {least:g}"
            for candidate, results in self.candidates.items()
            for name, mean in results.scores.items()
            if round(mean, 9) < least
        ]

    @property
    def _columns(self) -> dict[str, Results]:
        return {ORIGINAL: self.original} | self.candidates

    def _rows(self) -> list[list[str]]:
        totals = [results.totals() for results in self._columns.values()]
        cases = len(self.original.outcomes)
        return [
            ["", *self._columns],
            ["answered", *(f"{each['answered']}/{cases}" for each in totals)],
            *(
                [name, *(f"{each['scores'][name]:.2f}" for each in totals)]
                for name in self.original.score_names
            ),
            ["tool calls", *(str(each["calls"]) for each in totals)],
            ["calls changed", *(str(each["changedCalls"]) for each in totals)],
            ["not recorded", *(str(each["unrecorded"]) for each in totals)],
            ["tokens", *(str(each["tokens"]) for each in totals)],
            ["cost", *("unknown" if e["cost"] is None else f"${e['cost']:.4f}" for e in totals)],
            ["mean time", *(f"{each['meanSeconds']:.1f} s" for each in totals)],
        ]

    def __str__(self) -> str:
        rows = self._rows()
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            "  ".join([label.ljust(first), *map(str.rjust, cells, widths)])
            for label, *cells in rows
        )

    def to_json(self) -> Json:
        def view(results: Results) -> Json:
            pairs = zip(results.outcomes, results.originals, strict=True)
            return results.totals() | {"cases": [each and _view(each, old) for each, old in pairs]}

        return {
            ORIGINAL: view(self.original),
            "candidates": {name: view(results) for name, results in self.candidates.items()},
            "problems": self.problems,
        }

    def to_html(self) -> str:
        """One page that loads nothing and has no script."""
        from jinja2 import Environment

        source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        template = Environment(autoescape=True, trim_blocks=True).from_string(source)
        return template.render(
            rows=self._rows(),
            columns=self._columns,
            originals=self.original.originals,
            problems=self.problems,
            as_text=as_text,
        )


def _view(outcome: Outcome, original: Outcome) -> Json:
    fields = asdict(outcome)
    return {
        "executionId": fields.pop("run_id"),
        **fields,
        "newCalls": outcome.calls_not_in(original),
        "droppedCalls": original.calls_not_in(outcome),
    }
