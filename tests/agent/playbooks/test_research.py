"""The research playbook and its routing, with a model that answers by rule."""

from contextlib import ExitStack
from pathlib import Path

import pytest

from stilts.agent.system import PRESETS
from stilts.core.events import ApprovalRequested, Notice
from tests.support.model import ScriptedModel, calls, talking_to
from tests.support.narrow import PLAIN_SERVER, RuledModel
from tests.support.web import Engine, Reply, Site, article

QUESTION = "How many minutes should sencha steep?"
SENCHA = article("Sencha", "It is grown in Japan.", "Sencha should steep for 2 minutes.")
TWO = "It should steep for 2 minutes."


class Internet:
    """A search engine, and a site for each page that is published."""

    def __init__(self, stack):
        self._stack, self._engine, self._hosts = stack, Engine(), []
        self.search = stack.enter_context(Site({"/search": self._engine}))

    def publish(self, page):
        site = self._stack.enter_context(Site({"/": page}))
        self._hosts.append(site.host)
        self._engine.add(f"{site.url}/", page if isinstance(page, str) else SENCHA)
        return f"{site.url}/"

    @property
    def queries(self):
        return [request.form["q"] for request in self.search.requests]

    def settings(self, mode="always", consents=("web",)):
        web = {"web__searxng_url": self.search.url, "web__allow_hosts": self._hosts}
        return web | {"web__search": mode, "permissions__consents": consents}


@pytest.fixture
def net():
    with ExitStack() as stack:
        yield Internet(stack)


def by_excerpt(**answers):
    return lambda request: next(v for k, v in answers.items() if k in request.messages[-1].text)


@pytest.mark.parametrize("server", [{}, PLAIN_SERVER])
async def test_an_answer_cites_the_words_that_bear_it_out(play, net, server):
    url = net.publish(SENCHA)
    played = await play({}, QUESTION, settings=net.settings(), prose=TWO, server=server)
    assert played.text == f'{TWO} [1]\n\n[1] "Sencha should steep for 2 minutes." {url}'
    assert played.sources == [url]


@pytest.mark.parametrize(
    "rules",
    [
        {"prose": "It should steep for 5 minutes."},
        {"prose": "Ask Rikyu, who says 2 minutes."},
        {"prose": "Until the leaves unfurl and sink."},
        {"prose": "Sencha should steep."},
        {"prose": "It is grown in Japan.", "verdict": "no"},
    ],
)
async def test_what_no_passage_bears_out_is_not_said(play, net, rules):
    net.publish(SENCHA)
    played = await play({}, QUESTION, settings=net.settings(), **rules)
    assert (played.text.startswith("Not found:"), played.sources) == (True, [])


async def test_a_name_made_of_the_questions_words_is_an_answer(play, net):
    net.publish(article("Kettle", "If its timeout expires, boil raises TimeoutExpired."))
    question, claim = "What does boil raise if its timeout expires?", "It raises TimeoutExpired."
    played = await play({}, question, settings=net.settings(), prose=claim)
    assert played.text.startswith(f"{claim} [1]")


async def test_a_figure_in_a_pages_title_bears_nothing_out(play, net):
    net.publish(SENCHA.replace("<title>Sencha", "<title>Sencha, part 7"))
    played = await play({}, QUESTION, settings=net.settings(), prose="In Japan, for 7 minutes.")
    assert played.text.startswith("Not found:")


async def test_a_doubtful_wish_for_the_web_yields_to_a_question_about_the_project(play, net):
    rules = {"wish": {"web": 0.7, "local": 0.3}, "scope": "project", "intent": "search"}
    files = {"net.py": "def fetch_page(url): ...\n"}
    played = await play(files, "What fetches a web page?", settings=net.settings("auto"), **rules)
    assert (bool(played.asked["wish"]), net.queries) == (True, [])


async def test_a_passage_about_something_else_is_not_an_answer(play, net):
    net.publish(SENCHA)
    question = "How many minutes should sencha from Shizuoka steep?"
    played = await play({}, question, settings=net.settings(), prose=TWO)
    assert played.text.startswith("Not found:")
    assert "Shizuoka" in net.queries[1]


async def test_a_larger_model_keeps_only_the_sentences_that_hold(play, net):
    net.publish(SENCHA)
    rules = {"prose": f"{TWO} It cures 9 ailments.", "server": {"context_window": 16_384}}
    played = await play({}, QUESTION, settings=net.settings(), **rules)
    assert played.text.startswith(f"{TWO} [1]\n")


async def test_sources_that_agree_are_both_cited(play, net):
    urls = {net.publish(SENCHA), net.publish(article("Tea", "Let sencha steep 2 minutes."))}
    played = await play({}, QUESTION, settings=net.settings(), prose=TWO)
    assert played.text.startswith(f"{TWO} [1][2]\n")
    assert set(played.sources) == urls


async def test_sources_that_disagree_are_set_side_by_side(play, net):
    urls = {net.publish(SENCHA), net.publish(article("Tea", "Let sencha steep 4 minutes."))}
    prose = by_excerpt(Japan=TWO, Let="It should steep for 4 minutes.")
    played = await play({}, QUESTION, settings=net.settings(), prose=prose)
    assert played.text.startswith("The sources disagree.")
    assert all(f"steep for {n} minutes. [" in played.text for n in (2, 4))
    assert set(played.sources) == urls


async def test_each_part_of_a_question_is_looked_up_and_a_gap_is_named(play, net):
    net.publish(SENCHA)
    parts = [QUESTION, "How many minutes should Assam steep?"]
    request = "How many minutes should sencha and Assam steep?"
    played = await play({}, request, settings=net.settings(), prose=TWO, plan=" ".join(parts))
    assert played.text.startswith(f"{TWO} [1]\nNo source answers this: {parts[1]}")
    assert net.queries[:2] == parts


async def test_a_page_that_was_not_read_is_named(play, net):
    broken = net.publish(Reply(status=503))
    played = await play({}, QUESTION, settings=net.settings(), prose=TWO)
    assert (played.status, f"{broken} answered with status 503" in played.error) == ("failed", True)
    net.publish(SENCHA)
    played = await play({}, QUESTION, settings=net.settings(), prose=TWO)
    assert played.text.endswith(f"Not read: {broken} answered with status 503.")


async def test_a_failed_search_is_a_failure_and_not_an_abstention(play, net):
    net.search.pages["/search"] = Reply(status=429)
    played = await play({}, QUESTION, settings=net.settings())
    assert (played.status, played.text) == ("failed", "")
    assert "rate-limiting" in played.error


@pytest.mark.parametrize(
    ("mode", "wish", "searches"),
    [
        ("auto", "local", False),
        ("auto", "web", True),
        ("auto", "news", True),
        ("off", "web", False),
    ],
)
async def test_the_mode_and_the_request_decide_whether_to_search(play, net, mode, wish, searches):
    net.publish(SENCHA)
    rules = {"intent": "reply", "wish": wish, "prose": TWO, "reply": "A while."}
    played = await play({}, QUESTION, settings=net.settings(mode), **rules)
    assert played.text.startswith(TWO if searches else "A while.")
    assert bool(net.queries) == searches


@pytest.mark.parametrize(
    ("request_", "intent"),
    [
        ("What is the port in a.toml?", "search"),
        ("Where is {url} used?", "search"),
        ("Set the port to 90", "edit"),
        ("Set the homepage to {url}about", "edit"),
        ("hello", "reply"),
    ],
)
async def test_a_request_about_the_project_stays_on_this_machine(play, net, request_, intent):
    url = net.publish(SENCHA)
    files = {"a.toml": f'port = 80\nhome = "{url}"\n'}
    played = await play(files, request_.format(url=url), settings=net.settings(), intent=intent)
    assert not (net.queries or played.asked["plan"])


@pytest.mark.parametrize("intent", ["search", "summarize"])
async def test_a_named_page_is_read_without_a_search(play, net, intent):
    url = net.publish(SENCHA)
    request = f"What does {url} say of how long to steep?"
    played = await play({}, request, settings=net.settings("auto"), intent=intent, prose=TWO)
    assert (played.text.startswith(TWO), played.sources, net.queries) == (True, [url], [])


@pytest.mark.parametrize(("wish", "status"), [("web", "denied"), ("news", "done")])
async def test_nothing_is_sent_without_consent(tmp_path, net, wish, status):
    model = RuledModel(intent="reply", wish=wish, reply="A while.")
    settings = net.settings("auto", consents=())
    async with talking_to(model, tmp_path, allow=False, guidance="guided", **settings) as talk:
        assert (await talk.ask(QUESTION)).status == status
    [asked] = talk.seen(ApprovalRequested)
    assert net.search.url in asked.preview
    assert not net.queries
    assert any("out of date" in each.content for each in talk.seen(Notice)) == (wish == "news")


async def test_the_commands_set_the_mode_and_save_a_pack(tmp_path, net):
    url = net.publish(SENCHA)
    async with talking_to(RuledModel(prose=TWO), tmp_path, **net.settings("off")) as talk:
        say = talk.session.command
        assert "turned off" in (await say(f"/research {QUESTION}")).content
        assert (await say("/search sometimes")).status == "failed"
        assert net.search.url in (await say("/search Auto")).content
        pack = Path((await say(f"/research {QUESTION}")).content.partition("Saved as ")[2])
    assert f"## Answer\n\n{TWO} [1]\n\n## Sources\n\n### [1] Sencha\n\n{url}" in pack.read_text()


async def test_the_free_loop_searches_first_when_told_always_and_must_cite_what_it_saw(
    tmp_path, net
):
    url = net.publish(SENCHA)
    model = ScriptedModel(calls("fetch_page", url=url), "2, see https://a.test/", f"2, see {url}")
    async with talking_to(model, tmp_path, **net.settings()) as talk:
        finished = await talk.ask(QUESTION)
    assert url in model.requests[0].messages[-1].text
    assert (finished.content, finished.sources) == (f"2, see {url}", [url])


async def test_a_preset_is_chosen_by_its_name(tmp_path):
    model = ScriptedModel("Yes.", "Yes.")
    async with talking_to(model, tmp_path, system="Academic") as talk:
        await talk.ask("Ready?")
        await talk.session.command("/preset assistant")
        model.may_rewrite("the system prompt changed")
        await talk.ask("Ready?")
    systems = [request.messages[0].text for request in model.requests]
    assert systems == [PRESETS["academic"].text, PRESETS["assistant"].text]


async def test_a_question_on_code_that_deals_with_the_web_survives_a_failed_search(play, net):
    net.search.pages["/search"] = Reply(status=429)
    files = {"net.py": 'def fetch_page(url):\n    """Fetch a web page."""\n'}
    rules = {"intent": "search", "wish": "web", "scope": "project", "sought": "function"}
    question = "Which function fetches a web page?"
    played = await play(files, question, settings=net.settings("auto"), **rules)
    assert (played.status, "fetch_page" in played.text) == ("done", True)
