"""Use a new home with a scripted model, and keep it for the tests of later releases.

    uv run python -m tests.releases.record

It writes tests/releases/VERSION/. Once that version is released, its folder never changes.
"""

import json
import os
import shutil
import socket
import tempfile
from importlib.metadata import version
from pathlib import Path

from stilts.models.probe import Profile, Score
from stilts.models.routing.choice import ModelChoice, pin
from stilts.store.sessions import Store
from tests.frontends.web.serving import running
from tests.releases.keeping import PROJECT_CONFIG, pack
from tests.support import cli, pictures
from tests.support.files import lay_out
from tests.support.server import MockServer, call, llama_props, say

PROPS = llama_props(tools=True) | {"modalities": {"vision": True}}
_FILES = {
    "home/config.toml": 'guidance = "free"\n\n[agent]\nmax_steps = 17\n',
    "home/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidy a list.\n---\nSort it.\n",
    f"project/{PROJECT_CONFIG}": '[permissions.tools]\nrun_python = "off"\n',
    "project/settings.txt": "timeout = 5\n",
    "project/ports.txt": "".join(f"port {n} is free\n" for n in range(60)),
    "elsewhere/minutes.md": "The café closes at noon.\n",
    "elsewhere/dot.png": pictures.plain(),
}


def _in_a_terminal(base, server):
    def stilts(*arguments, replies=(), stdin=""):
        server.queue(*replies)
        done = cli.stilts(*arguments, cwd=base / "project", stdin=stdin)
        assert done.returncode == 0 and "Error" not in done.stderr, done.stderr

    stilts("config", "trust")
    edit = json.dumps({"path": "settings.txt", "old": "5", "new": "30"})
    script = {
        "Raise the timeout to 30": [
            call("read_file", path="ports.txt"),
            say(thinking="It is in settings.txt.", calls=[("edit_file", edit)]),
            "Raised.",
        ],
        "/note Keep the units": [],
        "/delegate Start a log": [call("write_file", path="log.txt", content="Begun.\n"), "Begun."],
        "What is left?": [call("plan", steps="- [x] Raise it\n- [ ] Test it"), "A test."],
        "/checkpoint Before the test": ["The timeout was raised."],
        "/bootstrap Test it": [],
        "/compact": ["The timeout was raised."],
        "/consent on": [],
        f"/attach {base}/elsewhere/minutes.md {base}/elsewhere/dot.png": [],
        "When does it close?": ["At noon."],
    }
    replies = [reply for replies in script.values() for reply in replies]
    stilts("chat", "--name", "terminal", replies=replies, stdin="\n".join(script) + "\n")
    stilts("memory", "add", "Releases are cut on Mondays", "--topic", "releases")
    stilts("memory", "update", "1", "Releases are cut on Tuesdays")
    stilts("memory", "add", "--global", "--kind", "preference", "Indent with tabs")


def _in_a_browser(base, server):
    with running(base / "project") as app:
        chat = app.new()
        options = {"mode": "chat", "settings": {"system": "Be brief.", "sampling.seed": 7}}
        changes = {"title": "browser", "pinned": True, "options": options}
        app.api.put(f"/chats/{chat}", json=changes).raise_for_status()
        server.queue("Green.", "Blue.")
        app.ask(chat, "Name a colour")
        first = app.chat(chat)["turns"][0]["id"]
        app.ask(chat, "Name another colour", replaces=first)
        app.api.post(f"/chats/{chat}/turns/{first}/switch").raise_for_status()
        preferences = {"presets": [{"title": "Terse", "text": "One line."}]}
        preferences |= {"rules": {"run_shell": "asks"}, "defaults": {"loopGuard": False}}
        app.api.put("/settings", json=preferences).raise_for_status()


def _small_records(home, project, url):
    full, model = Score(passed=3, trials=3), "llama:mock"
    speeds = {"prefill_per_second": 100, "decode_per_second": 10}
    Profile(model=model, calls=full, edits=full, constraints=full, **speeds).save(home)
    with Store(home) as store:
        store.keep_typed(project, "Raise the timeout to 30")
        pin(store, ModelChoice(model, url), "")


def main():
    if (kept := Path(__file__).with_name(version("stilts"))).exists():
        raise SystemExit(f"{kept} exists. Raise the version, or delete it if it is not released.")
    with (
        tempfile.TemporaryDirectory() as folder,
        MockServer(props=PROPS) as server,
        socket.socket() as closed,
    ):
        closed.bind(("127.0.0.1", 0))
        base, nowhere = Path(folder).resolve(), f"http://127.0.0.1:{closed.getsockname()[1]}"
        for name in [name for name in os.environ if name.startswith("STILTS_")]:
            del os.environ[name]
        os.environ.update(
            STILTS_HOME=str(base / "home"),
            STILTS_MODEL="llama:mock",
            STILTS_URL=server.url,
            STILTS_ROUTING_LLAMA_URL=nowhere,
            STILTS_EXTENSIONS_SKILL_FOLDERS=str(base / "no-skills"),
            STILTS_WEB_DUCKDUCKGO_URL=nowhere,
            OLLAMA_HOST=nowhere,
        )
        os.umask(0o022)
        lay_out(base, _FILES)
        _in_a_terminal(base, server)
        _in_a_browser(base, server)
        _small_records(base / "home", base / "project", server.url)
        shutil.rmtree(base / "elsewhere")
        kept.mkdir()
        pack(base, server.url, kept)


if __name__ == "__main__":
    main()
