"""The template engine, and what every template can use."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from tenuto.console import formats, prose
from tenuto.console.outcomes import outcome_of
from tenuto.console.page import url
from tenuto.model.pause_wording import if_unanswered, spelled_out

TEMPLATES = Environment(
    loader=PackageLoader("tenuto.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(url=url, outcome_of=outcome_of, if_unanswered=if_unanswered)
TEMPLATES.filters.update(
    markdown=prose.markdown,
    time=formats.time,
    with_time=formats.with_time,
    root_cause=formats.root_cause,
    duration=formats.duration,
    cost=formats.cost,
    number=formats.number,
    json=formats.pretty_json,
    exact=formats.exact,
    spelled_out=spelled_out,
    words=formats.words,
)
