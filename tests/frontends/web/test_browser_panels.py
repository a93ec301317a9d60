"""The app's pickers, controls and settings, in a real Chromium."""

from stilts.app.config import load_config
from tests.frontends.web.browsing import choose, expect, press, reply, send
from tests.support.inventory import CLOUD, ollama  # noqa: F401
from tests.support.server import call
from tests.support.web import Engine, Site, article


def enter(page, label, text):
    """Into a field that saves itself."""
    with page.expect_response(lambda response: response.request.method == "PUT" and response.ok):
        page.get_by_label(label).fill(text)
        page.get_by_label(label).blur()


def test_models_are_described_pulled_and_unloaded_and_a_cloud_one_asks(ollama, page):  # noqa: F811
    ollama.add("small", window=4096)
    ollama.add("big:cloud", remote_host=CLOUD)
    ollama.loaded.add("small:latest")
    page.locator("#model").click()
    small, big = (page.locator(".model", has_text=name) for name in ("small", "big"))
    expect(small.locator(".badge")).to_contain_text(["Local", "Loaded", "tools"])
    expect(small).to_contain_text("4,096 tokens of context")
    expect(big).to_contain_text("ollama.com")
    press(page, "Unload")
    expect(small).not_to_contain_text("Loaded")
    assert not ollama.loaded
    page.get_by_label("Model to pull").fill("ollama:tiny")
    press(page, "Pull")
    expect(page.locator(".model", has_text="tiny")).to_be_visible()

    ollama.says("From afar.")
    big.get_by_role("button").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    send(page, "Hi")
    expect(page.locator(".request")).to_contain_text("would be sent to ollama.com")
    assert not ollama.chats
    press(page, "Allow for this chat")
    expect(reply(page)).to_have_text("From afar.")


def test_a_folder_is_picked_by_browsing_or_from_the_eight_most_recent(page, app, model, tmp_path):
    for number in range(9):
        (folder := tmp_path / f"used{number}").mkdir()
        (folder / "a.txt").write_text(f"In folder {number}.\n")
        model.queue("Hello.")
        app.ask(app.new(workspace=str(folder)), "Hi")
    page.locator("#workspace").click()
    recent = page.get_by_label("Recent folders").get_by_role("button")
    expect(recent).to_have_text([f"used{number}" for number in range(8, 0, -1)])
    press(page, "Parent folder")
    press(page, "used0")
    expect(page.get_by_label("Folder", exact=True)).to_have_value(str(tmp_path / "used0"))
    press(page, "Use this folder")
    expect(page.locator("#workspace")).to_have_text("used0")
    model.queue(call("read_file", path="a.txt"), "Read.")
    send(page, "Look")
    expect(reply(page)).to_have_text("Read.")
    page.get_by_text("1 call: read_file").click()
    page.locator(".call summary").click()
    expect(page.locator(".call")).to_contain_text("In folder 0.")


def test_a_call_is_denied_and_its_turn_regenerated_and_deleted(page, app, model):
    model.queue(call("write_file", path="b.txt", content="b\n"), "As you wish.", "Once more.")
    send(page, "Write it")
    page.get_by_label("Or say what to do instead").fill("Leave it")
    press(page, "Deny")
    expect(reply(page)).to_have_text("As you wish.")
    assert "Leave it" in model.chats[1]["messages"][-1]["content"]
    assert not (app.root / "b.txt").exists()
    press(page, "Regenerate")
    expect(reply(page)).to_have_text("Once more.")
    expect(page.locator(".versions")).to_have_text("2/2")
    press(page, "Chat menu")
    choose(page, "Pin")
    expect(page.locator("#chats h3")).to_have_text("Pinned")
    press(page, "Delete message")
    press(page, "Delete")
    expect(page.get_by_text("Once more.")).to_have_count(0)


def test_thinking_limits_and_the_choice_of_tools_reach_the_run(page, app, model):
    model.queue("Hello.")
    page.locator("#think").click()
    choose(page, "High")
    expect(page.locator("#think")).to_have_text("Thinking: high")
    press(page, "Chat controls")
    for label, text in (("Thinking budget", "300"), ("Time limit", "900"), ("Step limit", "4")):
        enter(page, label, text)
    page.locator("#controls summary", has_text="Tools").click()
    for label in ("Loop guard", "run_shell"):
        with page.expect_response(lambda response: response.request.method == "PUT"):
            page.get_by_label(label, exact=True).click()
        expect(page.get_by_label(label, exact=True)).not_to_be_checked()
    send(page, "Hi")
    expect(reply(page)).to_have_text("Hello.")
    [sent], [hosted] = model.chats, app.hub.sessions.values()
    tools = {tool["function"]["name"] for tool in sent["tools"]}
    assert sent["reasoning_effort"] == "high" and "read_file" in tools and "run_shell" not in tools
    taken = hosted.session.setup.options.settings
    assert (taken.thinking_tokens, taken.max_seconds, taken.max_steps) == (300, 900, 4)
    assert "repetition" in taken.without


def test_settings_are_saved_and_the_search_is_tried(page, app, model, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "b.txt").write_text("From outside.\n")
    press(page, "Settings")
    enter(page, "Outside paths", str(outside))
    press(page, "Models")
    enter(page, "Ollama keep-alive", "45")
    enter(page, "Helper model", "ollama:small")
    press(page, "Search")
    page.get_by_label("Provider").select_option("searxng")
    engine = Engine({"https://example.org/": article("Wikipedia", "An encyclopedia.")})
    with Site({"/search": engine}) as site:
        enter(page, "SearXNG URL", site.url)
        enter(page, "Region", "ch-de")
        press(page, "Test search")
        expect(page.get_by_role("dialog")).to_contain_text("It answers, with 1 result. Wikipedia")
    assert site.requests[0].form["language"] == "de-CH"
    press(page, "Close")
    saved = load_config(app.root, app.api.get("/settings").json()["preferences"]["settings"]).config
    assert (saved.ollama.keep_alive_seconds, saved.routing.helper) == (45, "ollama:small")
    model.queue(call("read_file", path=str(outside / "b.txt")), "Read.")
    send(page, "Look")
    expect(reply(page)).to_have_text("Read.")
    assert "From outside." in model.chats[-1]["messages"][-1]["content"]
