"""No other page, and no one without the token, can use the server."""

import json
import signal
import socket
import subprocess
from functools import partial

import httpx
import pytest

from stilts.frontends.web import guard
from stilts.frontends.web.access import Access, why_foreign
from tests.support.cli import COMMAND, error_of, stilts


def stranger(app):
    return httpx.Client(base_url=app.url, trust_env=False)


def test_every_route_but_health_needs_the_token(app):
    paths = app.api.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]]
    with stranger(app) as client:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": app.token}):
            admitted = [
                path
                for method, path in [*routes, ("get", "/api/openapi.json")]
                if client.request(method, path, headers=headers).status_code != 401
            ]
            assert admitted == ["/api/health"]


def test_the_launch_link_sets_a_cookie_that_scripts_and_other_sites_cannot_use(app):
    with stranger(app) as client:
        assert "set-cookie" not in client.get("/?token=wr\u00f6ng").headers
        launched = client.get(app.link)
        assert launched.headers["location"] == "/"
        assert {"HttpOnly", "SameSite=strict"} <= set(launched.headers["set-cookie"].split("; "))
        assert client.get("/api/chats").status_code == 200
        policy = client.get("/").headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_the_link_that_the_browser_is_started_with_works_once():
    access = Access.for_port(1)
    ticket = access.query(once=True).removeprefix("?token=")
    assert not access.admits({"authorization": f"Bearer {ticket}"}, {})
    assert [access.redeem(ticket), access.redeem(ticket)] == [True, False]


@pytest.mark.parametrize(
    ("headers", "passes"),
    [
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, True),
        ({"host": "[::1]:1", "sec-fetch-site": "same-origin"}, True),
        ({}, False),
        ({"host": "rebound.test:1"}, False),
        ({"host": "localhost.rebound.test"}, False),
        ({"host": "127.0.0.1:1", "origin": "null"}, False),
        ({"host": "127.0.0.1:1", "origin": "http://127.0.0.1:2"}, False),
        ({"host": "127.0.0.1:1", "sec-fetch-site": "same-site"}, False),
    ],
)
def test_host_and_origin_are_checked(headers, passes):
    assert (why_foreign(headers, is_api=True) == "") is passes


def test_the_token_does_not_excuse_a_foreign_origin_or_host(app):
    for header in ({"Origin": "http://other.test"}, {"Host": "other.test"}):
        assert app.api.post("/chats", headers=header).status_code == 403


def test_no_route_serves_a_file_or_takes_a_path_to_attach(app, model, tmp_path):
    (secret := tmp_path / "secret.png").write_text("secret")
    (app.root / "link.png").symlink_to(secret)
    chat = app.new()
    for name in ("link.png", str(secret), "../secret.png"):
        assert app.api.get(f"/chats/{chat}/picture", params={"name": name}).status_code == 404
        assert app.api.post("/generate", json={"text": "x", "attachments": [name]}).is_client_error
    assert app.api.get(f"{app.url}/static/%2e%2e/server.py").status_code == 404
    uploaded = app.api.post("/extract", params={"name": str(app.root / "a.txt")}, content=b"two")
    assert (uploaded.json()["name"], (app.root / "a.txt").read_text()) == ("a.txt", "one\n")
    assert not model.chats


@pytest.mark.parametrize("content", [b"x" * 2_000_001, [b"x" * 1_000_000] * 3], ids=type)
def test_an_upload_past_the_limit_is_refused_whether_or_not_it_says_its_size(
    app, monkeypatch, content
):
    monkeypatch.setattr(guard, "MAX_UPLOAD_BYTES", 2_000_000)
    refused = app.api.post("/extract", params={"name": "a.txt"}, content=content)
    assert (refused.status_code, "2 MB" in refused.json()["error"]) == (413, True)


def test_the_command_takes_its_token_from_the_environment_and_ends_cleanly(tmp_path, monkeypatch):
    monkeypatch.setenv("STILTS_TOKEN", "open+sesame")
    command = [*COMMAND, "web", "--port", "0", "--no-open", "--json", "--name", "plans"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell's background job inherits an order to ignore Ctrl-C.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, text=True, preexec_fn=heed, **pipes) as server:
        try:
            link = httpx.URL(json.loads(server.stdout.readline())["url"])
            assert link.params["token"] == "open+sesame"
            with httpx.Client(trust_env=False, timeout=60) as client:
                client.get(link)
                with client.stream("GET", link.join(f"/api/chats/{link.fragment}/view")) as view:
                    lines = view.iter_lines()
                    assert '"title": "plans"' in next(lines)
                    server.send_signal(signal.SIGINT)
                    assert (server.wait(30), server.stderr.read()) == (0, "")
        finally:
            server.kill()


def test_a_port_in_use_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = stilts("web", "--no-open", "--port", str(taken.getsockname()[1]), cwd=tmp_path)
    assert "Name another --port" in error_of(done)
