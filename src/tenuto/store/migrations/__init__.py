"""Numbered migrations, a folder per database. The highest number is the format's version."""

from importlib.resources import files

from tenuto.model.errors import InvalidError


def pending(dialect: str, applied: int, database: str) -> list[tuple[int, str]]:
    """The scripts that bring a database from format `applied` up to date."""
    scripts = sorted(
        (int(script.name.partition("_")[0]), script.read_text())
        for script in files(__name__).joinpath(dialect).iterdir()
    )
    newest = scripts[-1][0]
    if applied > newest:
        raise InvalidError(
            f"{database} was written by a newer release of Tenuto: it has format {applied}, "
            f"and this release reads up to format {newest}. Upgrade Tenuto"
        )
    return [(number, sql) for number, sql in scripts if number > applied]
