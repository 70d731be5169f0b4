"""Checks on where an agent's model is called."""

from tenuto.model.addresses import is_web_address
from tenuto.model.errors import InvalidError
from tenuto.rules.agents import Agent


def check_base_url(agent: Agent) -> None:
    url = agent.config.base_url
    if url and not is_web_address(url):
        raise InvalidError(f"`baseUrl` must be an http or https address, not '{url}'")
    if agent.extras.api_key_secret and not url:
        raise InvalidError("`metadata.tenuto.apiKeySecret` is the key for a `baseUrl`: give one")
