"""How many tokens a model can take, by the table that ships with genai-prices."""


def context_window_of(model: str) -> int | None:
    """The library never fetches a newer table unless it is asked to."""
    from genai_prices.data_snapshot import get_snapshot

    provider, _, name = model.partition("/")
    try:
        return get_snapshot().find_provider_model(name, None, provider, None)[1].context_window
    except LookupError:
        return None
