from stilts.agent.context.window import Window
from stilts.core.messages import Image, Message, Text
from stilts.core.model import IMAGE_TOKENS, Request


def showing(count):
    images = [Image(media_type="image/png", base64="A" * 400_000)] * count
    return Request([Message(role="user", parts=(Text(text="Compare these. " * 20), *images))])


def test_an_image_counts_by_what_the_model_sees_and_not_by_its_bytes():
    window = Window(4096)
    assert window.estimate(showing(2)) - window.estimate(showing(0)) == 2 * IMAGE_TOKENS


def test_the_servers_count_teaches_the_cost_of_an_image_and_leaves_that_of_text():
    window = Window(4096)
    text = window.estimate(showing(0))
    window.learn(showing(2), text + 2 * 256)
    assert [window.estimate(showing(count)) for count in (0, 3)] == [text, text + 3 * 256]
