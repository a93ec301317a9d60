import re

from hypothesis import given
from hypothesis import strategies as st

from stilts.core.messages import Message, ToolCall
from stilts.models.history import normalise

ONE, TWO = ToolCall(name="one"), ToolCall(name="two")
SYSTEM, USER = Message.system("Rules."), Message.user("Question?")
histories = st.lists(
    st.sampled_from(
        [
            SYSTEM,
            USER,
            Message.assistant("Answer."),
            Message.assistant(thinking="Only a thought."),
            Message.assistant(calls=(ONE,)),
            Message.assistant("Both.", calls=(ONE, TWO)),
            Message.result(ONE, "First."),
            Message.result(TWO, "Second."),
        ]
    ),
    max_size=10,
)


def shape(message):
    if message.role == "assistant":
        return str(len(message.calls)) if message.calls or message.text.strip() else "empty"
    return message.role[0]


@given(histories, st.booleans())
def test_any_history_suits_the_strictest_template_and_loses_no_text(history, system_role):
    sent = normalise(history, system_role=system_role)
    start = "s?" if system_role else ""
    assert re.fullmatch(rf"{start}u(1t|2tt|0u)*", "".join(map(shape, sent)))
    for at, message in enumerate(sent):
        results = sent[at + 1 : at + 1 + len(message.calls)]
        assert {result.call_id for result in results} == {call.id for call in message.calls}
    for text in {message.text for message in history} - {""}:
        assert sum(m.text.count(text) for m in sent) == sum(m.text == text for m in history)


@given(histories, histories)
def test_each_request_extends_the_one_before(earlier, later):
    before = normalise(earlier)
    after = normalise([*earlier, Message.assistant("Reply."), *later])
    assert after[: len(before)] == before


def test_a_later_system_message_becomes_a_user_turn():
    sent = normalise([SYSTEM, USER, Message.system("Note.")])
    assert [(m.role, m.text) for m in sent] == [
        ("system", "Rules."),
        ("user", "Question?\n\nNote."),
    ]


def test_call_ids_are_nine_letters_or_digits():
    assert re.fullmatch("[a-z0-9]{9}", ONE.id)
