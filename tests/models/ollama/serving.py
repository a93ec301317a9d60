"""A mock server dressed as Ollama."""

import json
import math

from stilts.models.opening import open_model
from stilts.models.settings import Sampling
from stilts.runtime.settings import RuntimeSettings
from tests.support.runtime import ignore
from tests.support.server import Plain, Stream

DONE = {"done": True, "done_reason": "stop", "prompt_eval_count": 20, "eval_count": 5}


def lines(*objects, then="close"):
    return Stream([json.dumps(each).encode() + b"\n" for each in objects], then)


def message(content="", **fields):
    return {"message": {"role": "assistant", "content": content, **fields}, "done": False}


def says(text="Hi.", **ending):
    return lines(message(text), DONE | ending)


def renders(prompt):
    return Plain(message() | {"_debug_info": {"rendered_template": prompt}})


def token(odds):
    top = [{"token": text, "logprob": math.log(p)} for text, p in odds.items()]
    return {"response": top[0]["token"], "logprobs": [top[0] | {"top_logprobs": top}]}


def generates(mock, *replies):
    """Queues the answers of `/api/generate`, and gives the list that its requests will join."""
    bodies = []

    def answer(request):
        bodies.append(request.body)
        return replies[len(bodies) - 1]

    mock.pages["/api/generate"] = answer
    return bodies


def show(*capabilities, window=8192, **fields):
    info = {"general.architecture": "x"} | ({"x.context_length": window} if window else {})
    return {"capabilities": ["completion", *capabilities], "model_info": info, **fields}


async def opened(mock, home, shown=None, *, name="m", version="0.24.0", **options):
    mock.pages["/api/show"] = Plain(shown or show())
    if version:
        mock.pages["/api/version"] = Plain({"version": version})
    defaults = {"context_window": 16384, "runtime": RuntimeSettings(), "sampling": Sampling()}
    return await open_model(
        f"ollama:{name}", url=mock.url, home=home, emit=ignore, **defaults | options
    )
