from tests.frontends.tui.driving import running
from tests.support.inventory import far, ollama  # noqa: F401
from tests.support.model import ScriptedModel
from tests.support.server import MockServer, Plain, Stream

CLOUD = {"remote_host": "https://ollama.com:443", "remote_model": "big"}


async def test_models_are_grouped_explained_and_chosen(tmp_path, ollama):  # noqa: F811
    ollama.add("small", "2B")
    ollama.add("vectors", capabilities=["embedding"])
    ollama.add("big:cloud", "120B", **CLOUD)
    async with running(tmp_path, size=(100, 30)) as user:
        await user.say("/model")
        await user.sees("Local", "Cloud", "ollama:small", "Unavailable.", "at ollama.com")
        assert user.row_of("ollama:small") < user.row_of("Cloud") < user.row_of("ollama:big")
        assert user.style_of("ollama:small").reverse and not user.style_of("ollama:vec").reverse
        await user.press("down", "enter")
        await user.sees("ollama:vectors is unavailable.")
        ollama.add("new")
        await user.press("up", "r")
        await user.sees("ollama:new")
        await user.press("d")
        await user.sees("architecture    llama")
        await user.press("escape", "p")
        await user.sees("Now using ollama:small", "· local ·")
        await user.press("ctrl+l")
        await user.sees("● ollama:small", "pinned")
        await user.press("u")
        await user.sees("Each turn now goes to the local model that suits it.")


async def test_a_model_on_another_machine_is_listed_as_remote(tmp_path, far):  # noqa: F811
    with MockServer() as server:
        server.pages["/v1/models"] = Plain({"data": [{"id": "yonder"}]})
        async with running(tmp_path, model="openai:yonder", url=far(server)) as user:
            await user.press("ctrl+l")
            await user.sees("Remote", "● openai:yonder")
            assert user.row_of("Remote") + 1 == user.row_of("● openai:yonder")


async def test_a_cloud_model_needs_consent_that_names_it_and_its_destination(tmp_path, ollama):  # noqa: F811
    ollama.add("big:cloud", "120B", **CLOUD)
    ollama.says("From afar.")
    async with running(tmp_path, model="ollama:big:cloud") as user:
        await user.say("Hello")
        await user.sees("Model:       ollama:big:cloud", "Destination: ollama.com")
        await user.answers("enter")
        await user.sees("Nothing was sent")
        assert not ollama.chats
        await user.press("f5")
        await user.answers("y")
        await user.sees("From afar.", "· cloud ·")


async def test_a_pull_shows_its_progress_and_can_be_stopped(tmp_path, ollama):  # noqa: F811
    whole = ollama.pages["/api/pull"]
    part = b'{"status": "pulling", "digest": "d", "total": 4000000, "completed": 1000000}\n'
    ollama.pages["/api/pull"] = Stream([part], then="hang")
    async with running(tmp_path) as user:
        await user.press("ctrl+l")
        await user.sees("There are no models.")
        await user.press("a")
        user.type(*"ollama:tiny", "enter")
        await user.sees("25% (1 of 4 MB)")
        await user.press("escape")
        await user.sees("The pull was stopped.")
        await user.until(ollama.disconnected.is_set)
        await user.press("escape")
        await user.sees("approve auto")
        await user.no_longer_sees("25%")
        ollama.pages["/api/pull"] = whole
        await user.press("ctrl+l", "a")
        user.type(*"ollama:tiny", "enter")
        await user.sees("Pulled ollama:tiny", "4.0B")


async def test_sessions_are_searched_named_and_resumed(tmp_path):
    model = ScriptedModel("About walruses.", "About rust.")
    async with running(tmp_path, model) as user:
        await user.ask("Tell me of animals")
        model.may_rewrite("It is another session.")
        await user.say("/new")
        await user.no_longer_sees("walruses")
        await user.ask("Tell me of metals")
        await user.press("f4")
        await user.sees("Sessions in this folder", "of animals", "of metals")
        user.type(*"WALRUS")
        await user.no_longer_sees("of metals")
        await user.press("ctrl+n", *"zoo", "enter")
        await user.sees("Sessions in", "zoo")
        await user.press("enter")
        await user.sees("> Tell me of animals", "About walruses.")
        await user.say("/resume nothing")
        await user.sees("Error: No session matches")
