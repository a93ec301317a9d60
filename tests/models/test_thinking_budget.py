"""The real embedded server, with a tiny model whose template opens a think block."""

import json

from stilts.core.model import ENOUGH_THINKING
from stilts.models.llama import LlamaModel
from stilts.models.settings import Sampling
from tests.models.asking import ask
from tests.support.runtime import hub, ignore, library, server

__all__ = ["hub", "library", "server"]

TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.reasoning_content %}<think>\n{{ m.reasoning_content }}\n</think>\n\n{% endif %}"
    "{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n{% endif %}"
)


async def test_the_server_closes_a_thought_that_has_used_its_budget(hub, library, server):
    config = {"eos_token": "<|im_end|>", "chat_template": TEMPLATE}
    hub.repos["test/tiny"]["tokenizer_config.json"] = json.dumps(config).encode()
    tiny = await library.pull("test/tiny", "", ignore)
    lease = server.lease(tiny.name, tiny.path, 512, ignore)
    model = await LlamaModel.connect(tiny.name, "tiny", lease, Sampling(temperature=0), 512)
    reply = await ask(model, thinking_budget=4, max_tokens=64)
    assert reply.message.thinking.endswith(ENOUGH_THINKING)
    assert reply.message.text
