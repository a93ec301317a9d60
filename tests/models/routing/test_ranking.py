import pytest

from stilts.core.events import ModelEntry
from stilts.models.probe import Profile, Score
from stilts.models.routing.demand import Demand, holds_code
from stilts.models.routing.ranking import Ranking


def entry(name, billions, *capabilities, **fields):
    size = {"parameters": int(billions * 1e9), "size": int(billions * 6e8)}
    return ModelEntry(name=name, server="ollama", capabilities=capabilities, **size | fields)


def probed(*, steers=True, prefill=250, decode=25):
    score = Score(passed=2 * steers, trials=2)
    speeds = {"prefill_per_second": prefill, "decode_per_second": decode}
    return Profile(model="", calls=score, edits=score, constraints=score, **speeds)


def best(entries, current="", profiles=None, **demand):
    return Ranking(entries, profiles or {}, 16_384).best_first(Demand(**demand), current)[0].name


LADDER = [entry(f"{size}B", size, "tools") for size in (0.135, 1.7, 4, 9, 27)]


def test_a_harder_task_gets_a_larger_model():
    assert (best(LADDER), best(LADDER, hard=True)) == ("4B", "9B")


def test_only_admitted_local_models_are_ranked():
    entries = [
        entry("cloud", 4, location="cloud"),
        entry("remote", 4, location="remote"),
        entry("manual", 4, manual_only=True),
        entry("refused", 4, unavailable="No memory."),
    ]
    assert Ranking(entries, {}, 16_384).best_first(Demand()) == []


def test_a_long_conversation_is_not_worth_a_swap():
    assert best(LADDER, "4B", hard=True, tokens=1000) == "9B"
    assert best(LADDER, "4B", hard=True, tokens=12_000) == "4B"


def test_a_loaded_model_wins_a_tie():
    assert best([entry("cold", 4), entry("warm", 4, running=True)]) == "warm"


def test_the_probe_outweighs_what_a_model_claims():
    entries = [entry("claims", 4, "tools"), entry("does", 4)]
    assert best(entries) == "claims"
    assert best(entries, profiles={"claims": probed(steers=False), "does": probed()}) == "does"


def test_one_slow_probe_shows_that_larger_models_are_slower_still():
    slow = {"4B": probed(prefill=10, decode=4)}
    assert best(LADDER, profiles=slow, hard=True) == "1.7B"


def test_the_model_must_hold_the_request_and_should_think_if_asked():
    entries = [entry("short", 4, context_window=4096), entry("thinks", 3, "thinking")]
    assert best(entries) == "short"
    assert best(entries, new_tokens=5000) == best(entries, thinking=True) == "thinks"


def test_escalation_takes_the_next_size_up_and_never_another_quantisation():
    ranking = Ranking([*LADDER, entry("4B-Q8", 4.02, "tools")], {}, 16_384)
    assert [each.name for each in ranking.larger_than("4B", Demand())] == ["9B", "27B"]
    assert ranking.larger_than("27B", Demand()) == ranking.larger_than("gone", Demand()) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Why?\nTraceback (most recent call last):\n", True),
        ("TypeError\n    at run (app.js:3:9)", True),
        ("@@ -1,2 +1,2 @@", True),
        ("Fix this very hard failed test, please, at 10:30", False),
    ],
)
def test_a_task_is_judged_by_what_it_holds_and_not_by_its_words(text, expected):
    assert holds_code(text) is expected
