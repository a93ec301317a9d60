import pytest

from stilts.knowledge.standing import is_test, standing


@pytest.mark.parametrize(
    "path",
    ["tests/a.py", "spec/a.rb", "test.js", "shop/tests.py", "a_test.go", "a.spec.ts", "ATest.java"],
)
def test_tests_are_known_by_their_paths_and_rank_below_source(path):
    assert is_test(path)
    assert standing(path, "") < standing("src/a.py", "")


@pytest.mark.parametrize("path", ["latest.py", "contest/a.py", "testing.py", "inspect.py"])
def test_a_name_that_only_holds_the_word_is_source(path):
    assert not is_test(path)
    assert standing(path, "") == 1


@pytest.mark.parametrize("path", ["fixtures/users.json", "pkg/testdata/main.go"])
def test_data_for_tests_ranks_low_but_is_not_a_test_to_run(path):
    assert not is_test(path)
    assert standing(path, "") < 1
