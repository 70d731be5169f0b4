"""Markdown from models and people, as HTML that can do nothing."""

import nh3
from markdown_it import MarkdownIt
from markupsafe import Markup

# No images: fetching one would tell its host whatever a model put in the address.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable("image")
_SANITISER = nh3.Cleaner(url_schemes={"http", "https", "mailto"})


def markdown(text: str) -> Markup:
    return Markup(f'<div class="prose">{_SANITISER.clean(_MARKDOWN.render(text))}</div>')
