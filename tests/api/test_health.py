async def test_health_answers_on_both_paths(server):
    assert await server.get("/health") == {"healthy": True}
    async with server.http.get(f"{server.url}/health") as response:
        assert await response.json() == {"healthy": True}


async def test_an_open_server_has_no_token_route(server):
    assert (await server.send("POST", "/token", {})).status == 404
