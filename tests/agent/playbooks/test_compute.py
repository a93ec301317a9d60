import io
import json

import openpyxl
import pytest

from tests.support.narrow import PLAIN_SERVER

HEAD = ("id", "city", "amount")
ROWS = [(n, "Oslo" if n % 3 else "Bern", n + 0.5) for n in range(1, 601)]
IN_BERN = sum(amount for _, city, amount in ROWS if city == "Bern")
CSV = "".join(",".join(map(str, row)) + "\n" for row in [HEAD, *ROWS])
QUERY = "SUM(amount) FROM data WHERE city = 'Bern'"


def workbook():
    book = openpyxl.Workbook()
    for row in [("Sales report",), (), HEAD, *ROWS]:
        book.active.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


EXPORTS = {
    "clean.csv": lambda: CSV,
    "european.csv": lambda: CSV.replace(",", ";").replace(".", ","),
    "titled.csv": lambda: f"Sales report\n\n{CSV}",
    "windows.csv": lambda: CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "wide.tsv": lambda: CSV.replace(",", "\t").encode("utf-16"),
    "records.json": lambda: json.dumps([dict(zip(HEAD, row, strict=True)) for row in ROWS]),
    "book.xlsx": workbook,
}


@pytest.mark.parametrize("name", EXPORTS)
async def test_every_export_is_computed_over_whole(play, name):
    played = await play({name: EXPORTS[name]()}, f"Total amount for Bern in {name}?", select=QUERY)
    figure, method = played.text.split("\n")
    assert (float(figure), played.sources) == (IN_BERN, [name])
    assert "600 rows" in method and QUERY in method


@pytest.mark.parametrize("server", [{}, PLAIN_SERVER])
@pytest.mark.parametrize(
    "slip", ["SUM(amount) FROM data", QUERY.replace("amount", "price"), f"{QUERY} OR city = 'Oslo'"]
)
async def test_a_query_that_misses_the_question_is_written_again(play, slip, server):
    rules = {"select": [slip, QUERY], "server": server}
    played = await play({"sales.csv": CSV}, "Total amount for Bern in sales.csv?", **rules)
    assert float(played.text.split("\n")[0]) == IN_BERN


async def test_several_rows_are_a_markdown_table(play):
    select = "city, SUM(amount) AS total FROM data GROUP BY city ORDER BY city"
    files = {"sales.csv": CSV.replace("Bern", "Bern|BE")}
    played = await play(files, "Total amount by city in sales.csv?", select=select)
    table, method = played.text.split("\n\n")
    assert table.startswith("| city | total |\n| --- | --- |\n| Bern\\|BE | ")
    assert "600 rows" in method


async def test_no_figure_is_given_without_a_fit_query(play):
    played = await play({"sales.csv": CSV}, "How many over 50 in sales.csv?", select="COUNT(*)")
    assert (played.status, played.text) == ("failed", "")


async def test_a_log_is_counted_to_its_end(play):
    log = "".join(f"2024-05-01 10:00:00 {'INFO ok' if n % 7 else 'ERROR x'}\n" for n in range(700))
    select = "COUNT(*) FROM data WHERE text LIKE '%ERROR%'"
    played = await play({"app.log": log}, "How many ERROR lines in app.log?", select=select)
    assert played.text.startswith("100\n")


@pytest.mark.parametrize(
    ("question", "result"),
    [("What is 1,200 * 3?", "3600"), ("15% of 240", "36"), ("Take 18 from 640", "622")],
)
async def test_arithmetic_is_done_by_code(play, question, result):
    played = await play({}, question, intent="calculate", expression=["621", "640 - 18"])
    assert played.text.replace(",", "").endswith(result)


@pytest.mark.parametrize("question", ["Who was chair in 2019-2020?", "Who is on call 24/7?"])
async def test_a_range_is_not_a_sum(play, question):
    files = {"club.md": "# Club\n\nAda was chair in 2019-2020, and is on call 24/7.\n"}
    assert (await play(files, question, prose="Ada.")).text.startswith("Ada.")


async def test_a_needed_condition_is_not_dropped(play):
    files = {"sales.csv": "id,country,amount\n1,DE,9\n2,FR,9\n3,FR,9\n"}
    select = "COUNT(*) FROM data WHERE country = 'DE' AND amount > 5"
    played = await play(files, "How many sales over 5 to Germany in sales.csv?", select=select)
    assert played.status == "failed" or played.text.startswith("1\n")


async def test_a_month_is_never_taken_for_its_first_day(play):
    files = {"sales.csv": "day,amount\n2025-03-01,1\n2025-03-09,2\n2025-04-01,4\n"}
    select = [
        f"SUM(amount) FROM data WHERE day {c}" for c in ("= '2025-03-01'", "LIKE '2025-03-%'")
    ]
    played = await play(files, "What was the amount in March 2025 in sales.csv?", select=select)
    assert played.text.startswith("3\n") and "LIKE '%2025-03-%'" in played.asked["select"][0]


async def test_a_figure_in_a_log_is_found_as_a_whole_word(play):
    files = {"web.log": "GET /a/404 200\nGET /b 404\nGET /c 14040\n"}
    select = "COUNT(*) FROM data WHERE status = '404'"
    assert (await play(files, "How many got 404 in web.log?", select=select)).text.startswith("1\n")


@pytest.mark.parametrize(
    "select",
    ["boat_id FROM data WHERE state = 'sunk'", "boat FROM data WHERE state = 'sunk' AND n IS NULL"],
)
async def test_a_made_up_column_or_condition_is_mended(play, select):
    files = {"b.csv": "boat,state,n\nAda,sunk,1\nBea,afloat,2\n"}
    assert (await play(files, "Which one in b.csv is sunk?", select=select)).text[:4] == "Ada\n"


@pytest.mark.parametrize(("asked", "result"), [("4 crates of 50", "200"), ("4% of our 50", "2")])
async def test_only_a_percentage_is_divided_by_a_hundred(play, asked, result):
    played = await play({}, f"{asked}?", intent="calculate", expression="4 * 50 / 100")
    assert played.text.endswith(f"= {result}")


FRUIT = {"crop.csv": "field,fruit,kg\nHill,pears,4\nBrook,pears,5\nHill,pears,5\nHill,plums,9\n"}


async def test_a_value_is_sought_in_the_column_that_has_it(play):
    select = "SUM(kg) FROM data WHERE field = 'pears'"
    played = await play(FRUIT, "How many kg of pears are in crop.csv?", select=select)
    assert played.text.startswith("14\n")


@pytest.mark.parametrize(
    ("wish", "shown"),
    [(", to one decimal place", "4.7"), (" to 3 dp", "4.667"), (" to the nearest integer", "5")],
)
async def test_a_result_is_rounded_as_asked(play, wish, shown):
    select = "AVG(kg) FROM data WHERE fruit = 'pears'"
    played = await play(FRUIT, f"What is the mean kg of pears in crop.csv{wish}?", select=select)
    assert played.text.startswith(f"{shown} (rounded")


async def test_the_only_table_is_tried_on_one_shared_word(play):
    question = "Which field earned the most money over the whole season, going by the spreadsheet?"
    select = "field, SUM(kg) FROM data GROUP BY field ORDER BY SUM(kg) DESC LIMIT 1"
    assert (await play(FRUIT, question, select=select)).text.startswith("Hill")
