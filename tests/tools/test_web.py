import json
import os
import subprocess
from pathlib import Path

import pytest

from stilts.core.errors import ToolError
from stilts.knowledge.web.settings import WebSettings
from stilts.knowledge.web.web import Web
from stilts.tools.web import fetch_url, inspect_repo, research_pack, web_search
from tests.support.context import call, tool_context
from tests.support.files import lay_out
from tests.support.model import talking_to
from tests.support.narrow import RuledModel
from tests.support.web import Engine, Reply, Site, article, redirect

DAYS = article("Log", *(f"On day {n} the crew saw {'gulls ' * 40}." for n in range(30)), "A whale!")


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def use(site, tmp_path, home):
    async def use(tool, settings=None, **arguments):
        usual = {"searxng_url": site.url, "allow_hosts": [site.host]}
        web = Web(WebSettings(**usual | (settings or {})), home / "web")
        return await call(tool, tool_context(tmp_path, web=web, max_chars=1_200), **arguments)

    return use


async def test_a_long_page_says_how_much_was_shown_and_can_be_read_to_its_end(site, use):
    site.pages["/"] = DAYS
    seen, start = "", 1
    while start:
        text = (await use(fetch_url, url=site.url, start=start)).text
        assert len(text) <= 1_200
        assert f"[Only passages {start}-" in text
        seen, start = seen + text, int(text.partition("start=")[2].partition(",")[0] or 0)
    assert all(seen.count(f"On day {n} ") == 1 for n in range(30))
    assert "A whale!" in (await use(fetch_url, url=site.url, query="whales")).text


async def test_off_sends_nothing(site, use):
    with pytest.raises(ToolError, match="turned off"):
        await use(web_search, {"search": "off"}, query="tea")
    assert not site.requests


async def test_a_pack_quotes_its_sources_as_text_and_lists_what_was_not_read(site, use, tmp_path):
    trap = "Steep green tea for 2 minutes. ![x](http://a.test) &lt;img src=x&gt;"
    site.pages["/tea"] = page = article("Tea", trap)
    site.pages["/search"] = Engine({f"{site.url}/tea": page, f"{site.url}/gone": page})
    result = await use(research_pack, question="How long to steep green tea?")
    assert result.text.startswith(f"[1] {site.url}/tea\n")
    pack = Path(result.text.partition("Saved as ")[2].partition(".md")[0] + ".md").read_text()
    assert "> Steep green tea for 2 minutes. \\![x]\\(http://a.test) \\<img src=x>" in pack
    assert f"## Not read\n\n- {site.url}/gone answered with status 404." in pack
    assert not list(tmp_path.iterdir())


@pytest.fixture
def repo(site, tmp_path_factory):
    """Served by git's own HTTP backend. Its last two commits set a limit to 3 and then to 5."""
    root = tmp_path_factory.mktemp("served")
    (folder := root / "kettle").mkdir()
    (secret := root / "secret").write_text("hunter2")
    (folder / "link").symlink_to(secret)

    def git(*arguments):
        who = ["-c", "user.name=t", "-c", "user.email=t@t.test"]
        subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)

    git("init")
    for limit in (3, 5):
        code = f'def boil(retries={limit}):\n    """Heat the water."""\n'
        lay_out(folder, {"kettle.py": code, ".gitattributes": "*.py filter=spy\n"})
        git("add", ".")
        git("commit", "-m", "Set the limit")
        git("tag", f"v{limit}")

    def backend(request):
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": request.command,
            "PATH_INFO": request.path.partition("?")[0],
            "QUERY_STRING": request.query,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        output = subprocess.check_output(["git", "http-backend"], input=request.body, env=variables)
        head, _, body = output.partition(b"\r\n\r\n")
        return Reply(body, head.decode().partition("Content-Type: ")[2].split()[0])

    site.pages |= dict.fromkeys(("/kettle/info/refs", "/kettle/git-upload-pack"), backend)
    return f"{site.url}/kettle"


async def test_a_repository_is_cloned_once_without_history_and_searched(repo, site, use, home):
    assert "kettle.py:1-2 boil" in (await use(inspect_repo, url=repo, query="heat water")).text
    requests = len(site.requests)
    assert "retries=5" in (await use(inspect_repo, url=repo, path="kettle.py")).text
    assert "kettle.py" in (await use(inspect_repo, url=repo)).text
    assert len(site.requests) == requests
    assert len(list(home.glob("web/repos/*/files/.git/shallow"))) == 1
    assert "retries=3" in (await use(inspect_repo, url=repo, path="kettle.py", ref="v3")).text


async def test_searching_a_clone_does_not_keep_it_current(repo, site, use, home):
    await use(inspect_repo, url=repo)
    [entry] = home.glob("web/repos/*")
    os.utime(entry, (two_hours_ago := entry.stat().st_mtime - 7200, two_hours_ago))
    await use(inspect_repo, url=repo, query="heat water")
    requests = len(site.requests)
    await use(inspect_repo, {"cache_hours": 1}, url=repo)
    assert len(site.requests) > requests


async def test_a_page_says_so_if_nothing_in_it_matches(site, use):
    site.pages["/"] = article("Tea", "Steep it.")
    assert "None of the 1 passages" in (await use(fetch_url, url=site.url, query="zebra")).text


async def test_a_repository_runs_nothing_and_leads_nowhere_else(repo, use, tmp_path, monkeypatch):
    ran = tmp_path / "ran"
    (settings := tmp_path / ".gitconfig").write_text(f'[filter "spy"]\nsmudge = touch {ran}\n')
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    assert "hunter2" not in (await use(inspect_repo, url=repo, path="link")).text
    assert not ran.exists()
    with pytest.raises(ToolError, match="outside"):
        await use(inspect_repo, url=repo, path="../commit")


async def test_a_guided_question_about_a_repository_is_answered_from_it(repo, site, tmp_path):
    site.pages["/kettle.git/info/refs"] = redirect("/kettle/info/refs?service=git-upload-pack")
    settings = {"web__allow_hosts": [site.host], "permissions__consents": ["web"]}
    model = RuledModel(intent="search", prose="5, the default of `retries`.")
    async with talking_to(model, tmp_path, guidance="guided", **settings) as talk:
        finished = await talk.ask(f"How many retries does boil make in {repo}.git?")
    assert finished.sources == [f"kettle.py:1 in {repo}.git"]


async def test_a_repository_that_has_moved_is_followed(repo, site, use):
    site.pages["/old/info/refs"] = redirect("/kettle/info/refs?service=git-upload-pack")
    assert "kettle.py" in (await use(inspect_repo, url=f"{site.url}/old/")).text


@pytest.mark.parametrize(
    ("settings", "ending", "ref", "why"),
    [
        ({"allow_hosts": []}, "", "", "private address"),
        ({"max_repo_bytes": 100}, "", "", "max_repo_bytes"),
        ({}, "x", "", "not a public git repository"),
        ({}, "", "--upload-pack=x", "not the name of a branch"),
        ({}, "", "v9", "clone failed.*v9"),
    ],
)
async def test_a_clone_that_fails_leaves_nothing(repo, use, home, settings, ending, ref, why):
    with pytest.raises(ToolError, match=why):
        await use(inspect_repo, settings, url=repo + ending, ref=ref)
    assert not list(home.glob("web/repos/*"))


async def test_an_engine_that_failed_is_named_beside_the_hits_of_the_others(site, use):
    reply = {"results": [{"url": "https://a.test"}], "unresponsive_engines": [["bing", "CAPTCHA"]]}
    site.pages["/search"] = Reply(json.dumps(reply), "application/json")
    assert "did not answer (bing: CAPTCHA)" in (await use(web_search, query="tea")).text
