"""Skills, as files and as packages for the registry."""

import json
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

from aiohttp import FormData


def skill_md(name="review", body="Review the code.", front=""):
    return f"---\nname: {name}\ndescription: Does a {name}.\n{front}---\n{body}\n"


REVIEW = {
    "SKILL.md": skill_md(front="params:\n  rounds: {default: 3}\n  tone: dry\n"),
    "critic-agent.md": "Find faults.",
    "scripts/count.sh": 'echo "$# words"',
    "references/style.md": "Short lines.",
}


def zipped(files, compression=ZIP_DEFLATED):
    with ZipFile(package := BytesIO(), "w", compression) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return package.getvalue()


async def upload(server, package, **manifest):
    form = FormData()
    form.add_field("manifest", json.dumps(manifest))
    form.add_field("package", BytesIO(package), filename="skill.zip")
    return await server.send("POST", "/skills/register", data=form)


async def register(server, files, **manifest):
    reply = await upload(server, zipped(files), **manifest)
    assert reply.status == 200, reply
    return reply.body
