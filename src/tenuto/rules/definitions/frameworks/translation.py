"""What a translator is."""

from collections.abc import Callable

from tenuto.model.codec import Json

Translation = tuple[Json, list[str]]  # an agent's config, and warnings about what it leaves out
Translator = Callable[[Json], Translation]
