"""Which providers are set up. Settings alone decide: nothing is called."""

from collections.abc import Mapping

from yarl import URL

from tenuto.clients.models.endpoint import Secrets, endpoint_of
from tenuto.clients.models.errors import ModelError
from tenuto.clients.models.providers import PROVIDERS, Provider
from tenuto.model.codec import Json


def provider_statuses(environ: Mapping[str, str], secrets: Secrets) -> list[Json]:
    return [{"name": each.name, **_status(each, environ, secrets)} for each in PROVIDERS]


def _status(provider: Provider, environ: Mapping[str, str], secrets: Secrets) -> Json:
    try:
        endpoint = endpoint_of(provider, environ, secrets)
    except ModelError as error:
        return {"configured": False, "reason": error.message}
    status: Json = {"configured": bool(endpoint.settings)}
    if endpoint.base_url and endpoint.trusted:  # a stored address is a secret like any other
        status["baseUrl"] = str(URL(endpoint.base_url).with_user(None).with_query(None))
    return status
