"""The app in a real Chromium."""

import json

from stilts.core.commands import Prompt
from tests.frontends.web.browsing import choose, expect, press, reply, send
from tests.support.server import MockServer, Stream, call, delta, hang, say


def test_a_chat_is_rendered_edited_and_exported(page, model):
    text = (
        "For $5, $x^2$.\n\n\\[\\begin{aligned}a&=b\\end{aligned}\\]\n\n```python\nprint('$a$')\n```"
        "\n\n<script>document.title = 'ran'</script> ![pixel](/api/health)"
    )
    model.queue(call("read_file", path="a.txt"), say(text, thinking="Let me see."), "Shorter.")
    send(page, "Explain <b>it</b>")
    expect(page.locator(".figures")).to_contain_text("tokens")
    expect(page.locator(".reply math")).to_have_count(2)
    expect(page.locator("mtd").first).to_have_css("text-align", "right")
    expect(reply(page)).to_contain_text("<script>")
    expect(page.locator(".turn :is(img, script, b)")).to_have_count(0)
    press(page, "Copy code")
    assert page.evaluate("navigator.clipboard.readText()") == "print('$a$')\n"
    page.get_by_text("Thought for").click()
    expect(page.get_by_text("Let me see.")).to_be_visible()

    saved = {}
    for kind in ("Markdown", "JSON"):
        press(page, "Chat menu")
        with page.expect_download() as download:
            choose(page, f"Export as {kind}")
        saved[kind] = download.value.path().read_text()
    assert text in saved["Markdown"] and "`read_file` (done)" in saved["Markdown"]
    assert json.loads(saved["JSON"])["turns"][0]["blocks"][-1]["text"] == text

    page.locator("#prompt").press("ArrowUp")
    page.keyboard.type(", briefly")
    page.keyboard.press("Enter")
    expect(reply(page)).to_have_text("Shorter.")
    expect(page.locator(".bubble")).to_have_text("Explain <b>it</b>, briefly")
    press(page, "Previous version")
    expect(reply(page)).to_contain_text("For $5")


def test_a_reload_and_a_second_tab_rejoin_a_reply_and_stop_keeps_it(page, model):
    thinking = delta(reasoning_content="Pondering")
    model.queue(Stream([thinking, *hang("Once upon").events], then="hang"))
    send(page, "A story")
    expect(reply(page)).to_have_text("Once upon")
    page.locator("#prompt").fill("A draft")
    page.reload()
    expect(page.locator("#prompt")).to_have_value("A draft")
    other = page.context.new_page()
    other.goto(page.url)
    for tab in (page, other):
        expect(tab.locator(".thinking")).to_contain_text("Pondering")
        expect(tab.locator("#readout")).to_contain_text("Writing")
    press(other, "Stop")
    for tab in (page, other):
        expect(tab.get_by_text("Stopped.")).to_be_visible()
        expect(reply(tab)).to_have_text("Once upon")
        expect(tab.locator(".thinking")).to_contain_text("Pondering")


def test_a_session_of_another_front_end_is_answered_approved_and_undone(page, app, model):
    model.queue(
        call("ask_user", question="Which word?", options=["two", "three"]),
        call("edit_file", path="a.txt", old="one", new="two"),
        "Changed.",
    )

    async def from_elsewhere():
        (await app.hub.open()).session.send(Prompt(text="Change the word"))

    app.inside(from_elsewhere())
    expect(page.locator(".chat")).to_contain_text("Needs you")
    page.get_by_role("link", name="Change the word").click()
    press(page, "two")
    expect(page.locator(".request .added")).to_have_text("+two")
    press(page, "Allow for this session")
    expect(page.get_by_role("dialog")).to_contain_text("unattended")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert (app.root / "a.txt").read_text() == "one\n"
    press(page, "Allow")
    page.get_by_text("Changed 1 file").click()
    expect(page.locator(".changes .removed")).to_have_text("-one")
    assert (app.root / "a.txt").read_text() == "two\n"
    press(page, "Undo")
    expect(page.locator(".changes")).to_contain_text("Undone")
    assert (app.root / "a.txt").read_text() == "one\n"


def test_attachments_show_their_cost_and_reach_the_model(page, model):
    model.queue("Three months.")
    long = {"name": "long.txt", "mimeType": "text/plain", "buffer": b"Many words here.\n" * 9000}
    page.locator("#files").set_input_files([long])
    expect(page.locator(".upload")).to_contain_text("Will not fit whole")
    press(page, "Remove long.txt")
    dropped = page.evaluate_handle(
        """() => {
            const data = new DataTransfer();
            data.items.add(new File(["The notice is three months."], "lease.txt"));
            return data;
        }"""
    )
    page.dispatch_event("main", "drop", {"dataTransfer": dropped})
    expect(page.locator(".upload")).to_contain_text("tokens")
    send(page, "How long is the notice?")
    expect(reply(page)).to_have_text("Three months.")
    expect(page.locator(".asked .chip")).to_have_text("lease.txt")
    assert "The notice is three months." in str(model.chats[0])
    assert "Many words" not in str(model.chats[0])


def test_a_pasted_picture_is_attached_and_pasted_cells_are_text(page, model):
    copy = """async ([width, texts]) => {
        const canvas = new OffscreenCanvas(width, 40);
        canvas.getContext("2d").fillRect(0, 0, 20, 20);
        const item = { "image/png": await canvas.convertToBlob(), ...texts };
        await navigator.clipboard.write([new ClipboardItem(item)]);
    }"""
    page.evaluate(copy, [40, {"text/html": "<table><td>a<td>b</table>", "text/plain": "a\tb"}])
    page.locator("#prompt").press("ControlOrMeta+v")
    expect(page.locator("#prompt")).to_have_value("a\tb")
    expect(page.locator(".upload")).to_have_count(0)
    for width in (40, 50):  # The browser gives each the same name.
        page.evaluate(copy, [width, {}])
        page.locator("#prompt").press("ControlOrMeta+v")
    expect(page.get_by_text("Read when you send")).to_have_count(2)
    model.queue("Squares.")
    send(page, "What are these?")
    expect(reply(page)).to_have_text("Squares.")
    expect(page.locator(".asked img")).to_have_count(2)
    assert str(model.chats[0]).count("data:image/") == 2


def test_the_meter_tells_an_estimate_from_the_servers_count(page, model):
    model.queue("Hello.")
    send(page, "Hi")
    expect(page.locator("#meter")).to_have_text("25 / 16,384")
    page.locator("#prompt").fill("And now?")
    expect(page.locator("#meter")).to_have_text("≈ 28 / 16,384")


def test_exit_lets_another_process_have_the_chat(page, app, model):
    model.queue("Hello.")
    send(page, "Hi")
    expect(page.locator(".figures")).to_be_visible()
    send(page, "/exit")
    expect(page.locator("#welcome")).to_be_visible()
    assert not app.hub.sessions


def test_controls_reach_the_model_and_the_meter_warns_on_a_phone(page, model):
    page.set_viewport_size({"width": 375, "height": 700})
    model.queue("Hello.")
    press(page, "Chat controls")
    page.get_by_label("Preset").select_option(label="Academic")
    expect(page.get_by_label("System prompt")).not_to_be_editable()
    page.get_by_label("Top-p").fill("7")
    page.get_by_label("Seed").fill("42")
    expect(page.locator("#toast")).to_contain_text("sampling.top_p cannot be 7")
    page.get_by_label("Context length").fill("1000")
    press(page, "Use as defaults")
    expect(page.locator("#toast")).to_contain_text("New chats")
    press(page, "Close controls")
    press(page, "Show chats")
    press(page, "New chat")
    expect(page.locator("#sidebar")).to_be_hidden()
    press(page, "Chat")
    page.locator("#prompt").fill("x" * 2500)
    expect(page.locator("#pressure")).to_contain_text("% full")
    page.locator("#prompt").fill(too_long := "x " * 4000)
    expect(page.locator("#pressure")).to_contain_text("would not fit")
    press(page, "Send")
    expect(page.locator(".problem")).to_contain_text("window holds")
    expect(page.locator("#prompt")).to_have_value(too_long)
    send(page, "Hi")
    expect(reply(page)).to_have_text("Hello.")
    assert model.chats[0]["seed"] == 42 and "tools" not in model.chats[0]
    assert page.locator("#send").bounding_box()["x"] < 375 - 34


def test_chats_are_renamed_found_and_deleted_and_a_rule_is_confirmed(page, app, model):
    model.queue("Green.")
    send(page, "Which tea?")
    press(page, "Chat menu")
    choose(page, "Rename")
    page.keyboard.type("Drinks\n")
    expect(page).to_have_title("Drinks · Stilts")
    page.keyboard.press("Control+k")
    page.keyboard.type("coffee")
    expect(page.locator("#chats")).to_have_text("No chat matches.")
    page.get_by_label("Search chats").fill("green")
    expect(page.locator(".chat")).to_have_text("Drinks")
    press(page, "Chat menu")
    choose(page, "Delete")
    press(page, "Delete")
    expect(page.locator("#welcome")).to_be_visible()

    press(page, "Settings")
    page.get_by_label("Theme").select_option("dark")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    press(page, "Tools")
    rule = page.get_by_label("run_shell", exact=True)
    rule.select_option("runs")
    press(page, "Cancel")
    expect(rule).to_have_value("")
    rule.select_option("runs")
    with page.expect_response(lambda response: "confirmed" in response.url):
        press(page, "Allow")
    assert app.api.get("/settings").json()["preferences"]["rules"] == {"run_shell": "runs"}

    page.context.clear_cookies()
    page.reload()
    expect(page.get_by_text("This page needs its token")).to_be_visible()


def test_a_model_is_typed_in_and_a_preset_of_ones_own_is_kept(page, app):
    with MockServer() as other:
        other.queue("Arr.")
        page.locator("#model").click()
        page.keyboard.type(f"openai:other {other.url}\n")
        expect(page.locator("#model .name")).to_have_text("other")
        press(page, "Chat controls")
        page.get_by_label("System prompt").fill("Be a pirate.")
        press(page, "Save as preset")
        page.keyboard.type("Pirate\n")
        expect(page.get_by_role("button", name="Delete preset")).to_be_visible()
        send(page, "Hi")
        expect(reply(page)).to_have_text("Arr.")
    assert other.chats[0]["messages"][0]["content"] == "Be a pirate."
    presets = app.api.get("/settings").json()["preferences"]["presets"]
    assert presets == [{"title": "Pirate", "text": "Be a pirate."}]
