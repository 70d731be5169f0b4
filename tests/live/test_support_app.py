"""The FastAPI example on a real model, restarted while it waits for approval."""

import json
import os
import runpy

import pytest

from tests.support.commands import EXAMPLES

pytestmark = [pytest.mark.live, pytest.mark.timeout(600)]


def follow(client, run):
    lines = [json.loads(line) for line in client.get(f"/runs/{run}").iter_lines()]
    print("text:", "".join(line.get("text", "") for line in lines))
    print(*(line for line in lines if "text" not in line), sep="\n")
    return lines[-1]


def test_a_broken_teapot_is_refunded(monkeypatch, tmp_path):
    from fastapi.testclient import TestClient  # slow to import, and every suite collects this file

    assert os.environ.get("OPENAI_BASE_URL"), "Set OPENAI_BASE_URL to an OpenAI-compatible server"
    monkeypatch.setenv("MODEL", os.environ.get("MODEL") or "openai/local")
    monkeypatch.setenv("SHOP_DB", str(tmp_path / "shop.db"))
    shop = runpy.run_path(str(EXAMPLES / "support_app" / "app.py"))
    message = {"text": "My teapot from order A-1042 arrived broken. Please refund the 40 euros."}
    with TestClient(shop["app"]) as client:
        run = client.post("/customers/7/messages", json=message).json()["run"]
        approval = follow(client, run)["approval"]
    assert not shop["REFUNDS"]
    with TestClient(shop["app"]) as client:
        assert client.post(f"/approvals/{approval}", json={"approve": True}).is_success
        assert follow(client, run)["answer"]["refunded"]
    assert shop["REFUNDS"] == {"A-1042": 40}
