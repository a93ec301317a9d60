"""Cited answers from the Python manuals, found through a real searx. It needs no internet.

    uv run python -m bench.research --model REF [--set held_out] [--baseline]

It needs Debian's searx and python3-doc. The baseline is the same model with no tools.
"""

import argparse
import asyncio
import re
import statistics
import tempfile
import time
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import lxml.html

from stilts.app.wiring import Launch, scratch_session
from stilts.core.commands import Prompt
from stilts.core.events import Event, Notice, RunFinished
from tests.support.web import Engine, Site, searx

QUESTIONS = Path(__file__).with_suffix(".toml")
MANUALS = Path("/usr/share/doc/python3-doc/html")
INDEXES = ("genindex", "contents", "py-modindex")
CITATION = re.compile(r'^\[\d+\] "(.*)" (\S+)$', re.MULTILINE)


def is_on_page(quote: str, link: str, manuals: Path) -> bool:
    """Against the file itself, with no help from Stilts's reader."""
    page = lxml.html.parse(manuals / urlsplit(link).path.lstrip("/")).getroot()
    text = re.sub(r"\W", "", page.text_content())
    return all(re.sub(r"\W", "", part) in text for part in quote.split(" … "))


def verdict(question: dict[str, str], finished: RunFinished, manuals: Path) -> str:
    if finished.status != "done":
        return "failed"
    if finished.content.startswith("Not found:"):
        return "abstained"
    if "answer" not in question or not states(question, finished):
        return "wrong"
    supports = (
        re.search(question["answer"], quote)
        and re.search(question["where"], link)
        and is_on_page(quote, link, manuals)
        for quote, link in CITATION.findall(finished.content)
    )
    return "right" if any(supports) else "unsupported"


def states(question: dict[str, str], finished: RunFinished) -> bool:
    claims = re.sub(r"\[\d+\]", "", CITATION.sub("", finished.content))
    return bool(re.search(question["answer"], claims, re.IGNORECASE))


async def ask(text: str, flags: dict[str, object], *, tools: bool, loud: bool) -> RunFinished:
    def show(event: Event) -> None:
        if loud and isinstance(event, Notice):
            print(f"    {event.content}")

    with tempfile.TemporaryDirectory() as folder:
        async with scratch_session(
            Launch(Path(folder), no_tools=not tools), show, flags
        ) as session:
            return await session.run(Prompt(text=text))


async def score(options: argparse.Namespace, flags: dict[str, object]) -> None:
    questions = tomllib.loads(QUESTIONS.read_text())[options.set]
    questions = [questions[n - 1] for n in options.only] or questions
    verdicts: dict[bool, list[str]] = {True: [], False: []}
    seconds, recalled = [], 0
    for question in questions:
        began = time.perf_counter()
        finished = await ask(question["ask"], flags, tools=True, loud=options.verbose)
        seconds.append(time.perf_counter() - began)
        verdicts["answer" in question].append(
            result := verdict(question, finished, options.manuals)
        )
        print(f"{result:11} {seconds[-1]:3.0f} s  {question['ask']}", flush=True)
        if options.verbose:
            print("    " + finished.content.replace("\n\n", "\n").replace("\n", "\n    "))
        if options.baseline and "answer" in question:
            recalled += states(question, await ask(question["ask"], flags, tools=False, loud=False))
    for answerable, title in ((True, "Answerable"), (False, "Unanswerable")):
        got = verdicts[answerable]
        counts = ", ".join(f"{got.count(kind)} {kind}" for kind in sorted(set(got)))
        print(f"{title}, of {len(got)}: {counts}")
    if options.baseline:
        print(f"With no tools, and so no citation: {recalled} right")
    print(f"Median {statistics.median(seconds):.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", required=True)
    parser.add_argument("--set", choices=("tuning", "held_out"), default="tuning")
    parser.add_argument("--only", type=int, nargs="+", default=[], help="questions, from 1")
    parser.add_argument("--manuals", type=Path, default=MANUALS)
    parser.add_argument("--baseline", action="store_true")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    with Site(folder=options.manuals) as site, tempfile.TemporaryDirectory() as scratch:
        site.pages["/engine"] = engine = Engine()
        for file in sorted(options.manuals.rglob("*.html")):
            if not file.name.startswith(INDEXES):
                engine.add(f"{site.url}/{file.relative_to(options.manuals)}", file.read_bytes())
        with searx(f"{site.url}/engine", Path(scratch)) as searx_url:
            web = {"search": "always", "searxng_url": searx_url, "allow_hosts": [site.host]}
            flags = {"model": options.model, "guidance": "guided", "permissions.consents": ["web"]}
            asyncio.run(score(options, flags | {f"web.{key}": web[key] for key in web}))


if __name__ == "__main__":
    main()
