"""Schemathesis makes requests from the OpenAPI description, valid ones and not."""

import os

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error

from tests.support.inventory import ollama  # noqa: F401
from tests.support.server import say

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 10))


def pinned(value, places):
    """Whatever names a server, a model or a folder is replaced by the test's own."""
    if not isinstance(value, dict):
        return value
    return {
        key: places[key] if key in places and isinstance(each, str) else pinned(each, places)
        for key, each in value.items()
    }


def test_no_request_gets_a_server_error(ollama, app, model):  # noqa: F811
    model.default = say("Fine.")
    ollama.add("tiny")
    places = {"workspace": str(app.root), "path": str(app.root), "url": ollama.url}
    places |= dict.fromkeys(("model", "routing.helper", "routing.vision"), "ollama:tiny")
    places |= {"web.searxng_url": model.url}
    schema = schemathesis.openapi.from_dict(app.api.get("/openapi.json").json())
    answered = set()

    def fuzz(operation):
        app.ask(chat := app.new(), "Hi")
        real = {"id": chat, "turn": app.chat(chat)["turns"][0]["id"]}
        valid, invalid = (operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=HealthCheck)
        @given(valid | invalid if operation.body or operation.query else valid, st.booleans())
        def attempt(case, is_made_up):
            case.body, case.query = pinned(case.body, places), pinned(case.query, places)
            # The view of a real chat would never end.
            if not (is_made_up or operation.path.endswith("/view")):
                case.path_parameters = {k: real.get(k, v) for k, v in case.path_parameters.items()}
            case.call_and_validate(app.url, headers=app.headers, checks=[not_a_server_error])
            answered.add(operation.label)

        attempt()

    operations = [each.ok() for each in schema.get_all_operations()]
    for operation in operations:
        fuzz(operation)
    assert answered == {operation.label for operation in operations}
