"""The style that a description gives to a parameter or a form's field."""

from tenuto.model.codec import Json

_COLLECTION_FORMATS = {"ssv": "spaceDelimited", "tsv": "tabDelimited", "pipes": "pipeDelimited"}


def openapi_style(described: Json, place: str) -> Json:
    if any("json" in kind for kind in described.get("content", {})):
        return {"style": "json"}
    style = described.get("style", "simple" if place in ("path", "header") else "form")
    return {
        "style": style,
        "explode": described.get("explode", style in ("form", "cookie")),
        "allowReserved": place == "query" and described.get("allowReserved", False),
    }


def swagger_style(described: Json) -> Json:
    explode = described.get("collectionFormat") == "multi"
    styles = []
    while described.get("type") == "array":
        styles.append(_COLLECTION_FORMATS.get(described.get("collectionFormat", "csv"), "form"))
        described = described.get("items", {})
    style, *item_styles = styles or ["form"]
    return {"style": style, "explode": explode, "itemStyles": item_styles}


def field_styles(encoding: Json) -> Json:
    """A field that names none of these goes by its content type: an object is JSON."""
    return {
        name: openapi_style(described, "query")
        for name, described in encoding.items()
        if described.keys() & {"style", "explode", "allowReserved"}
    }
