"""The template engine, and what every template can use."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from tenuto.console import formats, prose
from tenuto.console.addresses import url

TEMPLATES = Environment(
    loader=PackageLoader("tenuto.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["url"] = url
TEMPLATES.filters.update(
    markdown=prose.markdown,
    time=formats.time,
    duration=formats.duration,
    cost=formats.cost,
    number=formats.number,
    json=formats.pretty_json,
    words=formats.words,
)
