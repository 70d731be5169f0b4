"""Refuses a sampling setting that the library would leave out because the model takes none."""

from typing import cast

from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.profiles.openai import SAMPLING_PARAMS
from pydantic_ai.settings import ModelSettings

from tenuto.clients.models.errors import ModelError
from tenuto.model.codec import Json

# Our name for each, and the value that means the model's default.
_SETTINGS = {
    "temperature": ("temperature", 1),
    "top_p": ("topP", 1),
    "top_k": ("topK", 0),
    "frequency_penalty": ("frequencyPenalty", 0),
    "presence_penalty": ("presencePenalty", 0),
    "stop_sequences": ("stopWords", None),
}


def check_sampling(
    settings: ModelSettings, parameters: ModelRequestParameters, wire: str, model: Model
) -> None:
    given = cast(Json, settings)
    asked = [name for name, (_, plain) in _SETTINGS.items() if given.get(name, plain) != plain]
    if not asked:
        return
    kept, parameters = model.prepare_request(settings, parameters)
    taken = set(kept or ()) - _dropped_later(given, parameters, wire, model)
    if refused := [f"`{_SETTINGS[name][0]}`" for name in asked if name not in taken]:
        raise ModelError(
            f"{' and '.join(refused)} cannot be used: {model.model_name} takes no such setting, "
            "or not together with thinking or the other settings"
        )


def _dropped_later(
    settings: Json, parameters: ModelRequestParameters, wire: str, model: Model
) -> set[str]:
    """What `prepare_request` keeps, and the library still does not send."""
    profile = cast(Json, model.profile)
    dropped = {*model.unsupported_settings, *profile.get("openai_unsupported_model_settings", ())}
    if wire == "gemini":
        dropped |= {"frequency_penalty", "presence_penalty"}
    elif wire == "bedrock" and not profile.get("bedrock_top_k_variant"):
        dropped.add("top_k")
    elif wire in ("responses", "azure") and profile.get("openai_supports_reasoning"):
        effort = settings.get("openai_reasoning_effort") or parameters.thinking
        reasons = effort != "none" if effort else profile.get("thinking_enabled_by_default")
        efforts = profile.get("openai_reasoning_efforts") or ()
        can_stop = "none" in efforts or profile.get("openai_supports_reasoning_effort_none")
        if reasons or not can_stop:
            dropped.update(SAMPLING_PARAMS)
    return dropped
