"""What a request is for: the model's choice, weighed by what code can observe."""

import re
from typing import Literal, cast, get_args

from stilts.agent.guards.orders import ends_in_an_order
from stilts.agent.narrow import Question, choose, classify
from stilts.agent.playbooks.steps import checks, literals
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.run import Run
from stilts.knowledge.standing import is_test
from stilts.knowledge.tables.loading import is_table
from stilts.workspace.syntax import language_of

Intent = Literal["search", "explain", "summarize", "calculate", "reply", "edit", "fix", "run"]

# A small model picks a tool far better than it names a category.
_INTENT = Question(
    """Pick the tool for each message.
search: find something out from the user's code, documents or data
explain: describe how the user's code works
summarize: sum up a document
calculate: do arithmetic
reply: answer from general knowledge
edit: change or create files
fix: repair a bug or failing tests
run: run a command""",
    [
        (request, f"Tool: {tool}")
        for request, tool in (
            ("Where is the session cookie signed?", "search"),
            ("Set the page size to 25.", "edit"),
            ("Who painted the Mona Lisa?", "reply"),
            ("The build is failing, sort it out", "fix"),
            ("how long do we keep old backups here?", "search"),
            ("it would be good if export() also took a Path", "edit"),
            ("Walk me through how login works.", "explain"),
            ("How many orders were over 100 in shop.xlsx?", "search"),
            ("parse_date('1/2') returns None but should give a date", "fix"),
            ("What does the contract say about notice periods?", "search"),
            ("hi there!", "reply"),
            ("Write a script backup.sh that zips the data folder", "edit"),
            ("Give me the gist of report.pdf", "summarize"),
            ("I need the name of the class that draws the menu.", "search"),
            ("How do I reverse a list in JavaScript?", "reply"),
            ("what's a third of 8412 plus 19", "calculate"),
            ("Run the linter", "run"),
            ("Give Invoice a due_date field", "edit"),
            ("The total comes out too low for two items. Can you look into it?", "fix"),
            ("send() ignores empty lists. Raise an error for them.", "edit"),
            ("load_user is a bad name, use fetch_user", "edit"),
        )
    ],
    opening="Tool:",
)
# Asked whether a question is "general", it says so of most that name nothing. Places work better.
_SCOPE = Question(
    "The user is working in a project. Say where to look up each question:"
    " in the project, or in a reference book.",
    [
        (question, f"Look in the {place}")
        for question, place in (
            ("Which function signs the cookies?", "project"),
            ("How tall is Mount Everest?", "encyclopedia"),
            ("Does it work offline?", "project"),
            ("shell command to count the lines of a file?", "Linux manual"),
            ("What does the contract say the deposit is?", "project"),
            ("In JavaScript, which operator compares without converting?", "JavaScript manual"),
            ("what happens if the password is empty?", "project"),
            ("Unrelated to my code: which SQL clause sorts the rows?", "SQL manual"),
            ("is there anything for drawing charts", "project"),
            ("Say good morning in French.", "dictionary"),
            ("Who wrote this?", "project"),
            ("How do I turn on logging?", "project"),
            ("What is a hash table?", "encyclopedia"),
            ("Where are uploads checked for size?", "project"),
            ("How do I list the branches in git?", "git manual"),
            ("What was fixed in 2.1?", "project"),
            ("how do you round a float in Python", "Python manual"),
            ("how many retries does the client make unless told otherwise", "project"),
        )
    ],
    opening="Look in the",
)
_BOOKS = ("encyclopedia", "dictionary", "web", "Linux", "git", "Python", "JavaScript", "SQL")
_WEB = Question(
    """Pick the tool for each message.
web: the message tells you to use the internet
news: it asks about the latest events, prices or releases in the world
local: anything else""",
    [
        (request, f"Use: {tool}")
        for request, tool in (
            ("Where is the session cookie signed?", "local"),
            ("Search the web for how nginx picks a server block", "web"),
            ("Who painted the Mona Lisa?", "local"),
            ("What is the newest version of Node?", "news"),
            ("Search the code for uses of the old logger", "local"),
            ("how tall is Ben Nevis? look it up online", "web"),
            ("Which port does the web server listen on?", "local"),
            ("Does Safari support WebGPU yet?", "news"),
            ("Make the download retry three times", "local"),
            ("google what exit code 137 means", "web"),
            ("What is the current page size?", "local"),
            ("How do I reverse a list in JavaScript?", "local"),
        )
    ],
    opening="Use:",
)
_SYNONYMS = {"correct": "fix", "repair": "fix", "debug": "fix"}
_SHOWN_CHARS = 400
_SENTENCE_END = re.compile(r"(?<=[.!;:])\s+")
_MOSTLY = 0.6
# These openings cannot be a polite order, as "could we" and "how about" can.
_INQUIRY = re.compile(
    r"(?:About \S+: )?(?:(?:and|so|ok|but),? )?"
    r"(?:(?:what|how)(?! about| if)|why(?! not| don)|wh(?:ich|ere|en|o)"
    r"|is(?! it possible)|are|was|were|does|did|has|(?:do|can|should) I)\b(?!.* you )",
    re.IGNORECASE,
)
_EXPECTS = re.compile(r"\b(?:should|ought to|(?:meant|supposed) to)\b", re.IGNORECASE)
_ASKING_WORD = re.compile(r"\b(?:what|which|where|why|how|whether|tell|explain|should I)\b", re.I)
_A_NEW_TEST = re.compile(
    r"\b(?:add|write|create|needs?|wants?) (?:an?|one|another|some)? ?(?:\w+ )?tests?\b"
    r"(?= (?:for|of|that|to|in|where|which|case|covering|checking|showing)\b)",
    re.IGNORECASE,
)
_HERE = re.compile(
    r"(?P<denial>(?:\b(?:not|nothing|unrelated|aside|apart|forget|outside)|n't)\b[\w ]{0,16})?"
    r"\bthis (?:project|repo|repository|code ?base|package|library)\b",
    re.IGNORECASE,
)


async def guess(run: Run, text: str) -> dict[Intent, float]:
    said = text.partition("Traceback")[0].strip() or text
    odds = await classify(run, _INTENT.about(said[:_SHOWN_CHARS]), get_args(Intent), _SYNONYMS)
    return cast(dict[Intent, float], odds)


def weigh(run: Run, task: Task, odds: dict[Intent, float]) -> Intent:
    if wants_a_test(task.text) and (task.symbols or task.homonyms):
        return "edit"
    is_specific = bool(task.paths or task.missing_paths or task.symbols or task.unknown_names)
    is_data = bool(task.paths) and all(map(_holds_records, task.paths))
    orders = not is_data and ends_in_an_order(literals.without_quotations(task.text))
    asks = "?" in literals.without_quotations(task.text) and not (orders and is_specific)
    shows_a_fault = _shows_a_fault(run, task)
    called = [name for name in literals.code_names(task.text) if f"{name}(" in task.text]
    results = len(_after_calls(task.text)) if task.symbols else 0
    # In a question, one value after a call is only what it asks about.
    shows_a_result = results > asks
    coins_a_name = not set(called).isdisjoint(task.unknown_names) and not asks
    values = literals.values(task.text)
    is_of_files = task.paths or task.symbols or points_here(task.text)
    is_code = bool(task.paths) and all(map(language_of, task.paths))
    # A question that is taken for an edit does harm, and the opposite mistake does none.
    if asks:
        acting = 1 if is_specific else 0.1
        mending = 8.0 if shows_a_result else 3 if shows_a_fault else 1
    elif is_data and not values:
        acting = mending = 0.1
    else:
        acting = 1.5 if is_specific or values else 0.4
        mending = 8 if shows_a_result or shows_a_fault else 1.5
    weights: dict[Intent, float] = {
        "reply": 0.1 if is_of_files or (shows_a_fault and not asks) else 1,
        "calculate": 0 if task.paths or not literals.numbers(task.text) else 1,
        "summarize": 0.1 if any(map(is_table, task.paths)) else 1,
        # What states two figures about named code, and asks nothing, is a complaint or an order.
        "search": 0.15 if is_code and not asks and len(values) > 1 else 1,
        "explain": 1 if asks else 0.1 if shows_a_result else 0.7,
        "edit": acting * (3 if coins_a_name else 1),
        "fix": mending,
        "run": 0.5,
    }
    complains = _expects_a_value(task) and not _ASKING_WORD.search(task.text)
    if (orders or (complains and not is_data)) and not asks:
        weights["search"] = weights["explain"] = 0.05
    if complains and results > 1 and not orders:
        weights["edit"] /= 4  # What it gives and what it should give make a check for a repair.
    if is_data:  # A calculation on a table is a query.
        odds = odds | {"search": odds["search"] + odds["calculate"]}
    return max(odds, key=lambda intent: odds[intent] * weights.get(intent, 1))


async def only_asks(run: Run, task: Task) -> bool:
    """Whether it ends in a question that wants an answer, though it speaks of a change or fault."""
    *background, last = _SENTENCE_END.split(task.text.strip())
    if not last.endswith("?") or _shows_a_fault(run, task) or ends_in_an_order(last):
        return False
    if _after_calls(task.text):
        return False
    if _INQUIRY.match(last) and not ends_in_an_order(" ".join(background)):
        return True
    if not background:
        return False
    odds = await guess(run, last)
    return odds["search"] + odds["explain"] > _MOSTLY


def wants_a_test(text: str) -> bool:
    return _A_NEW_TEST.search(text) is not None and not _INQUIRY.match(text)


def points_here(text: str) -> bool:
    """Whether it is about "this project", which a model would readily invent."""
    return any(not found["denial"] for found in _HERE.finditer(text))


def _expects_a_value(task: Task) -> bool:
    """Of named code, or in one breath. "It should be in the ledger" only says where to look."""
    parts = [task.text] if task.symbols or task.paths else _SENTENCE_END.split(task.text)
    return any(_EXPECTS.search(part) and literals.values(part) for part in parts)


def _holds_records(path: str) -> bool:
    return is_table(path) and not path.lower().endswith(".json")


def _shows_a_fault(run: Run, task: Task) -> bool:
    has_a_test = checks.named_command(run, task) or any(map(is_test, task.paths))
    return bool(has_a_test) or "Traceback" in task.text


def _after_calls(text: str) -> set[str]:
    """The values that follow a call with literal arguments, such as the result it should have."""
    call = re.search(r"""\w\((?:[-\d\[{]|b?['"]).*?\)""", text)
    return literals.values(text[call.end() :]) if call else set()


async def odds_of_general(run: Run, text: str) -> float:
    """How likely it is that anyone could answer, without the user's files."""
    odds = await choose(run, _SCOPE.about(text[:_SHOWN_CHARS]), ["project", *_BOOKS])
    return 1 - odds["project"]


async def odds_of_web(run: Run, text: str) -> dict[str, float]:
    """Of `web`, an order to search it, and `news`, a question whose answer goes out of date."""
    return await choose(run, _WEB.about(text[:_SHOWN_CHARS]), ["local", "web", "news"])
