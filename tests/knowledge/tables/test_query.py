import pytest

from stilts.core.errors import ToolError
from stilts.knowledge.tables import query

DATA = "Full Name,n,price,day\nÉa,7,0.1,2024-01-05\nb,2,0.2,2024-02-05\nB,,0.3,2023-02-05\n"
COUNTING = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c)"


@pytest.mark.parametrize(
    ("selection", "value"),
    [
        ("SUM(price) FROM data", 0.6),
        ("AVG(n) FROM data;", 4.5),
        ("MEDIAN(price) FROM data", 0.2),
        ("SUM(n) / COUNT(n) FROM data", 4.5),
        ("0.1 + 0.2 - 0.3", 0),
        ("'a/b \"c\"'", 'a/b "c"'),
        ('COUNT(DISTINCT "Full Name") FROM data', 2),
        ("n FROM data WHERE full_name = 'éA'", 7),
        ("n FROM data WHERE contains(full_name, 'é')", 7),
        ("COUNT(*) FROM data WHERE strftime('%Y', day) = 2024", 2),
        ("COUNT(*) FROM data WHERE strftime('%m', day) IN (2, 3)", 2),
        ("COUNT(*) FROM data WHERE strftime('%m', day) = '02'", 2),
        ("SUM(n) OVER () FROM data LIMIT 1", 9),
        ("SUM(n) FROM data WHERE n > 7", None),
    ],
)
def test_a_query_gives_what_its_writer_meant(ask, selection, value):
    assert ask(DATA, f"SELECT {selection}").rows == ((value,),)


def test_the_sql_that_was_run_gives_the_same_result_again(ask):
    result = ask(DATA, "SELECT n / 2 FROM data WHERE strftime('%Y', day) = 2024")
    assert result.columns == ("n / 2",)
    assert ask(DATA, result.sql) == result


@pytest.mark.parametrize(
    "sql",
    [
        "DROP TABLE data",
        "UPDATE data SET n = 0",
        "WITH x AS (SELECT 1) DELETE FROM data",
        "CREATE TEMP TABLE t (a)",
        "PRAGMA writable_schema = 1",
        "ATTACH '{}' AS other",
        "VACUUM INTO '{}'",
    ],
)
def test_only_reading_is_allowed(ask, tmp_path, sql):
    with pytest.raises(ToolError, match="read-only"):
        ask(DATA, sql.format(tmp_path / "copy.db"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT cost FROM data", r"no such column: cost.*full_name \(text\), n \(number\)"),
        ('SELECT n FROM data WHERE full_name = "b"', "single quotes"),
        ("SELECT SUM(full_name) FROM data", "need numbers"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT zeroblob(1e9)", "too big"),
        ("-- nothing", "There is no query"),
        ("SELECT " + "1" * 20_000, "Shorten it"),
    ],
    ids=range(7),
)
def test_a_mistake_is_explained(ask, sql, message):
    with pytest.raises(ToolError, match=message):
        ask(DATA, sql)


def test_an_endless_result_is_cut(ask):
    result = ask(DATA, f"{COUNTING} SELECT x FROM c")
    assert len(result.rows) == query.MAX_ROWS
    assert "cut at 1,000 rows" in result.notes[-1]


def test_an_endless_query_is_stopped(ask, monkeypatch):
    monkeypatch.setattr(query, "MAX_SECONDS", 0.01)
    with pytest.raises(ToolError, match="was stopped"):
        ask(DATA, f"{COUNTING} SELECT COUNT(*) FROM c")


def test_only_the_notes_of_columns_in_use_are_given(ask):
    assert ask(DATA, "SELECT SUM(n) FROM data").notes == ("n has no value in 1 row.",)
    assert ask(DATA, "SELECT SUM(price) FROM data").notes == ()


@pytest.mark.parametrize(("yes", "no"), [("true", "false"), ("TRUE", "False"), ("Yes", "no")])
@pytest.mark.parametrize(
    ("selection", "value"),
    [
        ("SUM(n) FROM data WHERE paid = 0", 4),
        ("SUM(n) FROM data WHERE paid IS TRUE AND n > 1", 2),
        ('SUM(n) FROM data WHERE NOT "paid"', 4),
        ("SUM(n) FROM data WHERE paid GROUP BY paid", 3),
        ("SUM(paid) FROM data", 2),
        ("'where paid' FROM data LIMIT 1", "where paid"),
    ],
)
def test_truth_words_count_as_one_and_zero(ask, yes, no, selection, value):
    data = f"n,paid\n1,{yes}\n2,{yes}\n4,{no}\n8,\n"
    result = ask(data, f"SELECT {selection}")
    assert result.rows == ((value,),) == ask(data, result.sql).rows
