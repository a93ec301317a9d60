import subprocess
import sys
import time
from dataclasses import replace

import pytest

from stilts.core.errors import ModelError, UsageError
from stilts.knowledge import vectors
from stilts.knowledge.memory import lexical, similar
from stilts.knowledge.memory.memory import DAY, Memory
from stilts.knowledge.memory.store import Memories
from stilts.knowledge.settings import IndexSettings

TESTS = "The integration tests need a running Postgres"
HELM = "Kubernetes deployments use Helm"
TABS = "Indent Makefiles with tabs"


@pytest.fixture
def store(home, tmp_path):
    store = Memories(home, tmp_path)
    store.add_new(Memory(text, project=store.project) for text in (TESTS, HELM, TABS))
    return store


def found(store, text):
    return [memory.content for memory in store.search(text)]


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("How do I run the integration tests?", [TESTS]),
        ("Add a lint target to the Makefile, indent it like the rest and update the guide", [TABS]),
        ("kubernets deploiment", [HELM]),
        ("What is the capital of France?", []),
        ("Rename the parser class and move its tests into another folder", []),
        ('" OR * NEAR( \x00 \ud800', []),
    ],
)
def test_recall_brings_what_bears_on_a_request_or_nothing(store, request_, expected):
    assert found(store, request_) == expected


def test_with_no_memories_nothing_is_created_or_imported(home):
    code = (
        "import sys, pathlib; from stilts.knowledge.memory.store import Memories;"
        "store = Memories(pathlib.Path(sys.argv[1]), pathlib.Path());"
        "print(store.search('tests'), store.listed(), 'numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, home]).strip() == b"[] [] False"
    assert not list(home.iterdir())


def test_another_project_sees_only_the_global_memories(store, home):
    store.add(Memory("Write Helm charts by hand"))
    assert found(Memories(home, home), "helm") == ["Write Helm charts by hand"]
    assert len(found(store, "helm")) == 2


def test_new_words_supersede_and_forgetting_takes_the_history_too(store):
    new = store.update(replace(store.get(2), content="Kubernetes deployments use Kustomize"))
    assert found(store, "kubernetes") == [new.content]
    assert store.get(2).superseded_by == new.id
    with pytest.raises(UsageError, match="has been replaced"):
        store.update(store.get(2))
    store.forget(new.id)
    assert found(store, "kubernetes") == []
    with pytest.raises(UsageError, match="no memory #2"):
        store.get(2)
    assert store.add(Memory("Something else")).id > new.id


def test_a_stale_memory_is_not_recalled_until_it_is_said_again(store):
    store.update(replace(store.get(2), stale=True))
    assert found(store, "helm") == []
    assert store.doubtful(1)[0].id == 2
    assert store.add(Memory(f" {HELM}\n", project=store.project)).id == 2
    assert found(store, "helm") == [HELM]


def test_an_old_memory_is_marked_and_ranks_lower(store):
    old = store.add(Memory("Kubernetes deployments use Argo", confirmed=time.time() - 400 * DAY))
    assert found(store, "kubernetes deployments") == [HELM, old.content]
    assert ", old]" in store.line(old)
    assert ", old]" not in store.line(store.update(old))


def test_vectors_stay_with_their_memories_across_blocks_and_deletions(store, monkeypatch):
    monkeypatch.setattr(similar, "_BLOCK", 2)
    monkeypatch.setattr(lexical.Terms, "candidates", lambda *_: set())
    names = ["aardvark", "bumblebee", "crocodile", "dragonfly", "elephant"]
    added = [store.add(Memory(name)) for name in names]
    for memory in added[2:]:
        store.forget(memory.id)
    store.add(Memory("flamingo"))
    assert [n for n in (*names, "flamingo") if found(store, n) == [n]] == [*names[:2], "flamingo"]


def test_words_that_are_too_common_to_rank_are_found_together(store, monkeypatch):
    monkeypatch.setattr(lexical, "_MOST_RANKED", 0)
    monkeypatch.setattr(similar.MemoryVectors, "cosines", lambda *_: {})
    assert found(store, "postgres tests") == [TESTS]


def test_another_embedding_finds_by_meaning_and_its_failure_leaves_the_words(
    store, home, tmp_path, monkeypatch
):
    def by_meaning(settings, texts):
        return [[1, 0] if "Postgres" in text or "SQL" in text else [0, 1] for text in texts]

    def down(settings, texts):
        raise ModelError("No embeddings.")

    settings = IndexSettings(embedding="endpoint", embedding_url="http://embeddings.invalid")
    store, events = Memories(home, tmp_path, embedding=settings), []
    monkeypatch.setattr(vectors, "_from_endpoint", by_meaning)
    assert found(store, "Which SQL engine?") == [TESTS]
    monkeypatch.setattr(vectors, "_from_endpoint", down)
    added = store.add(Memory("Releases happen on Fridays"), events.append)
    assert store.search("releases", events.append) == [added]
    assert ["No embeddings" in event.content for event in events] == [True, True]


@pytest.mark.parametrize(
    "fields",
    [
        {"content": "Use " + "ghp_" + "a1" * 18},
        {"content": "AKIA" + "EXAMPLE0" * 2},
        {"content": "-----BEGIN OPENSSH PRIVATE" + " KEY-----"},
        {"content": "Connect to postgres://app:swordfish@db/app"},
        {"content": "export DB_PASSWORD=swordfish"},
        {"content": 'The file has {"api_key": "abcdef"}'},
        {"content": "The password for the staging box is swordfish."},
        {"content": "The deploy token is 9f8e7d6c5b4a and it expires soon"},
        {"content": "Pass the secret token=swordfish"},
        {"content": "Log in with --password swordfish"},
        {"content": "Sign with q7Xp2Lm9Rt4Vb8Nc3Kd6Wz1Hy5"},
        {"content": "The door opens to correct-horse-battery"},
        {"content": "swordfish", "topic": "Wifi password"},
        {"content": "It works", "source": "curl -u me:swordfish"},
    ],
)
def test_a_secret_is_never_stored(home, tmp_path, monkeypatch, fields):
    monkeypatch.setenv("DOOR_KEY", "correct-horse-battery")
    with pytest.raises(UsageError, match="was not stored"):
        Memories(home, tmp_path).add(Memory(**fields))
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    "content",
    [
        "The API key is in the OPENAI_API_KEY variable",
        "The password is kept in the vault",
        "Set TOKEN=$CI_TOKEN and max_tokens=4096",
        "Connect to postgres://app:${PASSWORD}@db/app",
        "The fault came with commit 8a764e5f0c1d2b3a4e5f60718293a4b5c6d7e8f9",
        "AbstractBase64EncoderFactoryBean reads the token file",
    ],
)
def test_talk_of_secrets_is_stored(store, content):
    assert store.add(Memory(content)).content == content


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"content": " \n"}, "empty"),
        ({"content": "word " * 300}, "limit is 1,000"),
        ({"content": "a\x1b[2J"}, "control"),
        ({"content": "a", "confidence": float("nan")}, "from 0 to 1"),
        ({"content": "a", "kind": "rumour"}, "one of"),
    ],
)
def test_a_bad_memory_is_refused(store, fields, message):
    with pytest.raises(UsageError, match=message):
        store.add(Memory(**fields))
