"""Limits of docs/limits.md, tried just under and far over, in 2 GB and 60 s.

    uv run python bench/limits.py [WORD ...] [--size N ...] [--cpu] [--show]

Each figure is of a whole `stilts` process, start-up included. A stub on a loopback port stands in
for the model and the web. A trial fails if it shows a traceback, meets a cap, or does not say what
it should. WORD chooses limits by name, and --size tries another size, to see how the cost grows.
"""

import argparse
import json
import os
import re
import sys
import tempfile
import threading
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice
from pathlib import Path

import httpx
from capped import Job, Outcome, run, tool

from stilts.core.errors import StiltsError

MB = 10**6
HUGE = 10**10
DEEP = 100_000
TOO_DEEP = (DEEP, "nested too deeply")
CHANGED = r"\+\+\+ b/"
CRASH = re.compile(r"Traceback|RecursionError|MemoryError|recursion depth|internal error", re.I)
TOKEN = "bench"
END = 'data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}\n\n'


class Stub(BaseHTTPRequestHandler):
    """Serves `page`. Replies to the user with `deltas`, and to a tool by quoting its last lines."""

    page = ""
    deltas: Iterable[dict] = ()

    def do_GET(self) -> None:
        is_page = self.path == "/page"
        self.send(200 if is_page else 404, "text/html", [Stub.page * is_page])

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        last = body.get("messages", [{}])[-1]
        deltas, Stub.deltas = Stub.deltas or [{"content": "Noted."}], ()
        if last.get("role") == "tool":
            deltas = [{"content": f"The tool said: {last['content'][-300:]}"}]
        lines = (f"data: {json.dumps({'choices': [{'delta': d}]})}\n\n" for d in deltas)
        self.send(200, "text/event-stream", lines, END)

    def send(self, status: int, kind: str, pieces: Iterable[str], end: str = "") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.writelines(piece.encode() for piece in pieces)
            self.wfile.write(end.encode())

    def log_message(self, *_: object) -> None:
        pass


SERVER = ThreadingHTTPServer(("127.0.0.1", 0), Stub)
ADDRESS = f"127.0.0.1:{SERVER.server_port}"


@dataclass
class Limit:
    name: str
    under: tuple[int, str] | None
    """A size, and a pattern for what Stilts should then say."""
    over: tuple[int, str]
    job: Callable[[int], Job]
    """Lays out input of that size in the current folder."""


def lines(form: str, size: int) -> str:
    """No two are alike, and together they have nearly `size` characters."""
    return "".join(islice(map(form.format, count(10**7)), size // len(form.format(10**7))))


def prose(size: int) -> str:
    return lines("The pump with the number {} was checked, and its seal was found to hold.\n", size)


def saved(name: str, text: str) -> str:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def sized(name: str, size: int, text: Callable[[int], str] = prose) -> str:
    """A file of a gigabyte or more is sparse."""
    if size < 1000 * MB:
        return saved(name, text(size))
    os.truncate(saved(name, text(1000)), size)
    return name


def code(size: int) -> str:
    return lines("def rate{0}(base):\n    return scale(base, {0})\n\n\n", size)


def brackets(depth: int) -> str:
    return "[" * depth + "1" + "]" * depth


def dotted(depth: int) -> str:
    return f"{'a.' * (depth - 1)}a = 1"


def comments(size: int) -> str:
    return lines("# {}\n", size)


def notes(size: int) -> str:
    return lines("- The pump with the number {} was checked, and its seal held.\n", size)


def divisions(depth: int) -> str:
    return f"<html><body>{'<div>' * depth}<p>{prose(500)}</p>{'</div>' * depth}</body></html>"


def edit(name: str, text: str) -> Job:
    return tool("edit_file", path=saved(name, text), old="1", new="2")


def rewrite(size: int) -> Job:
    saved("a.txt", lines("{}\n", min(size, 10 * MB)))
    return tool("write_file", path="a.txt", content=lines("{}.\n", size))


def indexed(name: str, text: str) -> Job:
    saved(name, text)
    return tool("search_index", query="rate")


def many_files(number: int) -> Job:
    for n in range(number):
        saved(f"{n // 500}/{n}.txt", "")
    return tool("list_files")


def much_text(size: int, job: Job) -> Job:
    """Each file after the first is a hard link, which takes no room."""
    first = Path(saved("0.txt", prose(min(size, 5 * MB))))
    for n in range(1, size // (5 * MB)):
        Path(f"{n}.txt").hardlink_to(first)
    return job


def searched(query: str, text: str = "rate") -> Job:
    saved("a.txt", text)
    return tool("search_code", query=query)


def ignored(size: int) -> Job:
    sized(".gitignore", size, lambda size: "secret.txt\n" + lines("build/{}/*.o\n", size - 11))
    saved("secret.txt", "")
    return tool("list_files")


def keys(number: int) -> str:
    return "".join(f"rate{n}: 1\n" for n in range(number))


def folders(depth: int) -> Job:
    """A path may have 4,096 bytes, so each folder is made from inside the last."""
    top = Path.cwd()
    for _ in range(depth):
        Path("d").mkdir()
        os.chdir("d")
        saved("a.txt", "rate")
    os.chdir(top)
    return tool("run_shell", command="echo ran")


def ingest(name: str) -> Job:
    return tool("document_ingest", path=name, query="seal")


def pdf(pages: int) -> Job:
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas("a.pdf")
    for number in range(pages):
        canvas.drawString(60, 400 + number % 300, f"The seal of pump {number} was found to hold.")
        canvas.showPage()
    canvas.save()
    return ingest("a.pdf")


def docx(body: str) -> Job:
    from docx import Document

    Document().save("blank.docx")
    with (
        zipfile.ZipFile("blank.docx") as blank,
        zipfile.ZipFile("a.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as made,
    ):
        for name in blank.namelist():
            made.writestr(name, blank.read(name).replace(b"<w:body>", f"<w:body>{body}".encode()))
    return ingest("a.docx")


def paragraphs(size: int) -> str:
    text = "The seal of pump {} was found to hold." + " So did its valves and its hoses." * 12
    return lines(f"<w:p><w:r><w:rPr><w:sz w:val='22'/></w:rPr><w:t>{text}</w:t></w:r></w:p>", size)


def controls(depth: int) -> str:
    return "<w:sdt><w:sdtContent>" * depth + paragraphs(1000) + "</w:sdtContent></w:sdt>" * depth


def picture(pixels: int) -> Job:
    from PIL import Image, ImageDraw

    image = Image.new("1", (10_000, pixels // 10_000), 1)
    ImageDraw.Draw(image).text((500, 500), "The seal holds", font_size=400)
    image.save("a.png")
    return ingest("a.png")


def subtitles(size: int) -> str:
    return lines(f"{{0}}\n00:00:01,000 --> 00:00:02,000\n{prose(100)[:-1]} {{0}}\n\n", size)


def table(cells: int) -> Job:
    rows = "".join(f"{n},{n % 7},{n % 97}.5,north,south,1,2,3,4,5\n" for n in range(1000))
    saved("a.csv", "a,b,c,d,e,f,g,h,i,j\n" + rows * (cells // 10_000))
    return tool("query_table", path="a.csv", sql="SELECT 'rows', count(*) FROM data")


def wide(columns: int) -> Job:
    header = ",".join(f"c{n}" for n in range(columns))
    return tool(
        "describe_table", path=saved("a.csv", f"{header}\n" + f"{'1,' * (columns - 1)}1\n" * 3)
    )


def query(sql: str) -> Job:
    return tool("query_table", path=saved("a.csv", "a,b\n1,2\n"), sql=sql)


def counting(rows: int, selected: str) -> Job:
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {rows})"
    return query(f"{numbers} SELECT {selected} FROM n")


def page(markup: str) -> Job:
    Stub.page = markup
    job = tool("fetch_url", url=f"http://{ADDRESS}/page")
    job.settings = {"STILTS_WEB_ALLOW_HOSTS": ADDRESS}
    return job


def configured(size: int, text: Callable[[int], str]) -> Job:
    sized(".stilts/config.toml", size, text)
    return tool("calculate", expression="6 * 7")


def skill(depth: int) -> Job:
    front = f"name: a\ndescription: Pumps\nmore: {brackets(depth)}"
    saved("../home/skills/a/SKILL.md", f"---\n{front}\n---\nCheck them.")
    return Job(["ask", "/skills"])


def task_file(size: int) -> Job:
    return Job(["eval", sized("a.toml", size, comments)])


def attached(files: int) -> Job:
    options = [f"--attach={saved(f'{n}.txt', prose(100))}" for n in range(files)]
    return Job([*asked().arguments, *options])


def asked(*deltas: dict) -> Job:
    Stub.deltas = deltas
    return Job(["ask", "Go on."])


def called(name: str, arguments: str) -> Job:
    return asked({"tool_calls": [{"function": {"name": name, "arguments": arguments}}]})


def replied(size: int) -> Job:
    job = asked()
    Stub.deltas = ({"content": f"{n * 7919 % 10**7:07} " * 5} for n in range(size // 40))
    return job


def piped(line: str) -> Job:
    return Job(["pipe"], f"{line}\n")


def posted(route: str, body: Iterable[bytes]) -> Job:
    def client(announced: dict[str, str]) -> str:
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        url = f"{announced['url'].partition('/?')[0]}/api/{route}"
        answer = httpx.post(url, content=body, headers=headers, timeout=None, trust_env=False)
        return f"{answer.status_code} {answer.text}\n"

    arguments = ["web", "--port", "0", "--no-open", "--json"]
    return Job(arguments, settings={"STILTS_TOKEN": TOKEN}, client=client)


def upload(size: int) -> Job:
    """A PDF may end with any amount of white space."""
    pdf(1)
    start = Path("a.pdf").read_bytes()
    return posted("extract?name=a.pdf", [start, *[b" " * MB] * (size // MB)])


def written(size: int) -> Job:
    from stilts.frontends.ninep import wire
    from stilts.frontends.ninep.client import Client

    def client(announced: dict[str, str]) -> str:
        with Client(Path(announced["socket"])) as files:
            try:
                with files.open("session/a/agent/main/prompt", wire.WRITE) as fid:
                    files.write(fid, prose(size).encode(), 0)
                with files.open("session/a/agent/main/result", wire.READ) as fid:
                    return b"".join(files.read(fid)).decode()
            except StiltsError as error:
                return f"{error}\n"

    return Job(["serve", "--port", "0", "--name", "a", "--json"], client=client)


def printed(size: int) -> Job:
    return tool("run_shell", command=f"yes 'a line of output' | head -c {size}")


def delegated(tasks: int) -> Job:
    job = called("delegate", json.dumps({"tasks": [f"Check pump {n}" for n in range(tasks)]}))
    job.settings = {"STILTS_EXTENSIONS_PINNED": "delegate"}
    return job


# fmt: off
LIMITS = [
    Limit("file to read, bytes", (10 * MB, "Lines 1-"), (HUGE, "too large"),
          lambda n: tool("read_file", path=sized("a.txt", n))),
    Limit("file to edit, bytes", (10 * MB, CHANGED), (HUGE, "too large"),
          lambda n: tool("edit_file", path=sized("a.py", n, code), old=" 10000001", new=" 1")),
    Limit("file to rewrite, bytes", (10 * MB, CHANGED), (40 * MB, "max_file_bytes"), rewrite),
    Limit("file to parse, bytes", (MB, "def rate"), (10 * MB, "def rate"),
          lambda n: indexed("a.py", code(n))),
    Limit("files to list", (49_000, "more files"), (100_000, "max_files"), many_files),
    Limit("text to search, bytes", None, (HUGE, "max_search_bytes"),
          lambda n: much_text(n, tool("search_code", query="valve"))),
    Limit("snapshot, bytes", None, (HUGE, "max_snapshot_bytes"),
          lambda n: much_text(n, tool("run_shell", command="echo ran > a.txt"))),
    Limit("config to outline, lines", (2_999, "rate"), (70_000, "rate"),
          lambda n: indexed("a.yaml", keys(n))),
    Limit("log to index, bytes", None, (10 * MB, "rate"),
          lambda n: indexed("a.log", lines("The rate was {}.\n", n))),
    Limit("search, characters", (1_000, "a.txt"), (10 * MB, "at most 1,000"),
          lambda n: searched("a" * n, "a" * 1_000)),
    Limit("search, backtracking", None, (1_000, "stopped after"),
          lambda n: searched("(a|aa)+$", "a" * n + "!")),
    Limit(".gitignore, bytes", (MB, r"\A(?![\s\S]*secret)"), (HUGE, "secret"), ignored),
    Limit("text document, bytes", (20 * MB, "seal"), (HUGE, "too large"),
          lambda n: ingest(sized("a.md", n))),
    Limit("PDF, pages", (3_000, "seal"), (10_000, "Choose up to"), pdf),
    Limit("DOCX, bytes unpacked", (49 * MB, "seal"), (200 * MB, "too large"),
          lambda n: docx(paragraphs(n))),
    Limit("picture, pixels", (80 * MB, "seal"), (1000 * MB, "too large"), picture),
    Limit("recording, bytes", None, (10**12, "too large"),
          lambda n: tool("media_ingest", path=sized("a.wav", n))),
    Limit("subtitles, bytes", (20 * MB, "seal"), (HUGE, "too large"),
          lambda n: tool("media_ingest", path=sized("a.srt", n, subtitles))),
    Limit("table, cells", (9_990_000, "999000"), (25 * MB, "cells"), table),
    Limit("table, columns", (900, "c0"), (MB, "over 900 columns"), wide),
    Limit("query, rows", (1_000, "999"), (10**12, "was cut"), lambda n: counting(n, "i")),
    Limit("query, steps", None, (10**12, "stopped after"), lambda n: counting(n, "count(*)")),
    Limit("query, characters", (20_000, "42"), (10 * MB, "Shorten it"),
          lambda n: query("SELECT 6 * 7".ljust(n - 9) + "FROM data")),
    Limit("web page, bytes", (19 * MB, "seal"), (100 * MB, "max_bytes"),
          lambda n: page(prose(n).replace("\n", "<p>"))),
    Limit("memory, characters", (1_000, "(?i)remembered|saved"), (10 * MB, "characters"),
          lambda n: tool("remember", content=prose(n))),
    Limit("notes to import, bytes", (2 * MB, "Imported"), (HUGE, "Split it"),
          lambda n: Job(["memory", "import", sized("a.md", n, notes)])),
    Limit("config file, bytes", (MB, "42"), (HUGE, "too large"),
          lambda n: configured(n, comments)),
    Limit("task file, bytes", None, (HUGE, "too large"), task_file),
    Limit("expression, characters", (2_000, "= 1"), (MB, "characters"),
          lambda n: tool("calculate", expression="(1+2+3+4)*" * (n // 10 - 1) + "1")),
    Limit("expression, digits", (4_000, "= 1"), (10**12, "digits"),
          lambda n: tool("calculate", expression=f"10^{n - 1}")),
    Limit("nested expression", (100, "= 42"), (999, "Split it"),
          lambda n: tool("calculate", expression="(" * n + "42" + ")" * n)),
    Limit("nested JSON document", (100, "value 1"), TOO_DEEP,
          lambda n: ingest(saved("a.json", brackets(n)))),
    Limit("nested JSON table", (100, "1 row"), TOO_DEEP,
          lambda n: tool("describe_table", path=saved("a.json", f'[{{"a": {brackets(n)}}}]'))),
    Limit("nested HTML", (100, "seal"), TOO_DEEP, lambda n: ingest(saved("a.html", divisions(n)))),
    Limit("nested web page", (100, "seal"), TOO_DEEP, lambda n: page(divisions(n))),
    Limit("nested DOCX", (100, "seal"), (DEEP, "corrupt"), lambda n: docx(controls(n // 2))),
    Limit("nested Markdown notes", (9, "Imported 1"), (DEEP, "1 refused"),
          lambda n: Job(["memory", "import", saved("a.md", "- " * n + prose(100))])),
    Limit("nested TOML config", (100, "unknown key"), TOO_DEEP, lambda n: configured(n, dotted)),
    Limit("nested YAML of a skill", (100, "Pumps"), (7_000, "Ignoring"), skill),
    Limit("nested JSON to edit", None, (DEEP, CHANGED), lambda n: edit("a.json", brackets(n))),
    Limit("nested TOML to edit", None, (DEEP, CHANGED), lambda n: edit("a.toml", dotted(n))),
    Limit("nested YAML to edit", None, (DEEP, CHANGED), lambda n: edit("a.yaml", brackets(n))),
    Limit("nested XML to edit", None, (DEEP, CHANGED),
          lambda n: edit("a.xml", "<a>" * n + "1" + "</a>" * n)),
    Limit("nested code to index", (100, "rate"), (40_000, "rate"),
          lambda n: indexed("a.js", "function rate() {\n" * n + "}\n" * n)),
    Limit("nested folders", (100, "ran"), (3_000, "ran"), folders),
    Limit("path, bytes", None, (10 * MB, "too long"),
          lambda n: tool("read_file", path="d/" * (n // 2) + "a")),
    Limit("nested tool arguments", (39, "= 42"), (DEEP, "malformed"),
          lambda n: called("calculate", f'{{"expression": "6*7", "a": {brackets(n)}}}')),
    Limit("nested pipe line", (100, "Noted"), (DEEP, "not JSON"),
          lambda n: piped(f'{{"cmd": "prompt", "text": "Go on.", "a": {brackets(n)}}}')),
    Limit("nested HTTP body", None, (DEEP, "^400"),
          lambda n: posted("chats", [f'{{"a": {brackets(n)}}}'.encode()])),
    Limit("child agents at once", (8, ": done"), (1_000, "1 to 8"), delegated),
    Limit("stdin of ask, bytes", (8 * MB, "window holds"), (100 * MB, "over 8 MB"),
          lambda n: Job(["ask", "Go on."], prose(n))),
    Limit("stdin of tool, bytes", (49 * MB, "42"), (200 * MB, "over 50 MB"),
          lambda n: tool("calculate", expression="6 * 7", more="." * n)),
    Limit("pipe line, bytes", (7_990_000, "window holds"), (100 * MB, "over 8 MB"),
          lambda n: piped(json.dumps({"cmd": "prompt", "text": prose(n).replace("\n", " ")}))),
    Limit("9P prompt, bytes", (8 * MB, "window holds"), (100 * MB, "over 8 MB"), written),
    Limit("HTTP body, bytes", (3_900_000, "window holds"), (100 * MB, "^413"),
          lambda n: posted("generate", [json.dumps({"text": prose(n)}).encode()])),
    Limit("upload, bytes", (99 * MB, "seal"), (1000 * MB, "^413"), upload),
    Limit("attachments", (20, "Noted"), (1_000, "up to 20"), attached),
    Limit("reply, characters", (MB, r"\d{7}"), (HUGE, "was stopped"), replied),
    Limit("command's output, bytes", (30_000, "a line"), (1000 * MB, "left out"), printed),
    Limit("command's time, seconds", None, (10**6, "timed out"),
          lambda n: tool("run_shell", command=f"sleep {n}", timeout=1)),
]
# fmt: on


def attempt(job: Callable[[int], Job], size: int, cpu: bool) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "project")).mkdir()
        os.chdir(folder)
        try:
            return run(job(size), folder, f"http://{ADDRESS}", cpu)
        finally:
            os.chdir("/")
            # Python's own removal recurses, and fails on the deepest folders.
            os.spawnlp(os.P_WAIT, "rm", "rm", "-rf", folder)


def verdict(outcome: Outcome, expected: str) -> str:
    if outcome.status < 0:
        return "FAILED: killed"
    if crash := CRASH.search(outcome.output):
        return f"FAILED: {crash[0]}"
    return "ok" if re.search(expected, outcome.output) else f"FAILED: no {expected!r}"


def report(name: str, size: str, outcome: Outcome, result: str) -> None:
    figures = f"{outcome.seconds:5.1f} s {outcome.megabytes:5.0f} MB"
    print(f"{name:26} {size:>18} {figures}  exit {outcome.status}  {result}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--size", type=int, nargs="+", help="try these in place of the usual two")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    parser.add_argument("--show", action="store_true", help="print the end of each output")
    options = parser.parse_args()
    threading.Thread(target=SERVER.serve_forever, daemon=True).start()
    baseline = attempt(LIMITS[0].job, 100, options.cpu)
    report("baseline: a file to read", "100", baseline, verdict(baseline, "seal"))
    failures = 0
    for limit in LIMITS:
        if options.words and not any(word in limit.name for word in options.words):
            continue
        trials = [(n, "") for n in options.size] if options.size else [limit.under, limit.over]
        for size, expected in filter(None, trials):
            outcome = attempt(limit.job, size, options.cpu)
            report(limit.name, f"{size:,}", outcome, result := verdict(outcome, expected))
            failures += result != "ok"
            if options.show or result != "ok":
                print(f"    {outcome.output.strip()[-240:]!r}")
    sys.exit(f"{failures} failed." if failures else 0)


if __name__ == "__main__":
    main()
