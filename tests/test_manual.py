"""The generated references, and the links between the pages."""

import inspect
import json
import re

import click
import pytest
from pydantic.alias_generators import to_camel
from pydantic_core import to_jsonable_python

from stilts.app.config import fields
from stilts.app.settings import Config
from stilts.app.toolbox import open_toolbox
from stilts.core import commands, events
from stilts.core.settings import NEEDS_TRUST
from stilts.frontends.cli.main import cli
from stilts.tools.catalog import USE_TOOL
from tests.support.manual import ROOT, check_generated, page, table
from tests.support.model import ScriptedModel, talking_to

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_reference_of_settings_is_current():
    rows = []
    for key, field in fields().items():
        default = json.dumps(to_jsonable_python(field.default)) if not field.default_factory else ""
        shown = "unset" if default == "null" else f"`{default}`"
        if not 0 < len(default) <= 48:
            shown = "see `stilts config`"
        trust = "yes" if NEEDS_TRUST in field.metadata else ""
        rows.append((f"`{key}`", shown, trust, field.description.removesuffix(".")))
    heads = ("Key", "Default", "Needs trust", "Meaning")
    check_generated("configuration.md", "## Settings\n\n", table(heads, rows))


async def test_the_reference_of_slash_commands_is_current(tmp_path):
    async with talking_to(ScriptedModel(), tmp_path) as talk:
        listed = await talk.session.command("/help")
    check_generated("commands.md", "```\n", f"{listed.content}\n```\n")


async def test_the_example_of_a_test_passes(tmp_path):
    [example] = re.findall(r"```python\n(.*?)```", page("contributing.md"), re.DOTALL)
    exec(example, names := {})
    await names["test_a_file_is_read"](tmp_path)


def arguments_of(schema):
    for name, field in schema["properties"].items():
        optional = "" if name in schema.get("required", ()) else "?"
        remarks = ": ".join(filter(None, (kind_of(field), field.get("description"))))
        yield f"`{name}{optional}`" + f" ({remarks})" * bool(remarks)


def kind_of(field):
    if "enum" in field:
        return " or ".join(f"`{value}`" for value in field["enum"])
    if "items" in field:
        return f"list of {kind_of(field['items']) or 'strings'}"
    if "properties" in field:
        return f"{{{', '.join(arguments_of(field))}}}"
    return field["type"].replace("string", "")


async def test_the_reference_of_tools_is_current(tmp_path):
    async with open_toolbox(tmp_path, Config(), lambda event: None) as toolbox:
        tools = [*toolbox.tools, toolbox.catalog.finder, USE_TOOL]
    rows = [
        (
            f"`{tool.name}`" + "".join(f" (`{alias}`)" for alias in tool.aliases),
            "any" if tool is USE_TOOL else tool.effect,
            tool.spec.description.replace("*", "\\*"),
            "<br>".join(arguments_of(tool.arguments.schema)),
        )
        for tool in tools
    ]
    heads = ("Tool (aliases)", "Effect", "Description", "Arguments")
    check_generated("tools.md", "## Built-in tools\n\n", table(heads, rows))


def options_of(context):
    options = [each for each in context.command.params if isinstance(each, click.Option)]
    records = ((option.get_help_record(context), option) for option in options)
    return [
        (record[0].replace(" RANGE", ""), meaning_of(each)) for record, each in records if record
    ]


def meaning_of(option):
    default = f" The default is {option.default}." if option.show_default else ""
    return (option.help or "") + default + " Required." * option.required


def section_of(context, shared):
    """A command's help. Options that the terminal UI also has are listed only there."""
    command, own = context.command, options_of(context)
    usage = [p for p in command.collect_usage_pieces(context) if p != "[OPTIONS]"]
    parts = [f"### {context.command_path}"]
    parts += [f"`{' '.join([context.command_path, *usage])}`"] * bool(usage)
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        is_verbatim = paragraph.startswith("\b\n")
        parts.append(f"```\n{paragraph[2:]}\n```" if is_verbatim else " ".join(paragraph.split()))
    if len(common := [option for option in shared if option in own]) > len(shared) / 2:
        lacks = ", ".join(f"`{names.split()[0]}`" for names, _ in shared if (names, _) not in own)
        parts.append(f"It takes the options of [`stilts`](#stilts){f' but {lacks}' * bool(lacks)}.")
        own = [option for option in own if option not in common]
    if own:
        parts.append(table(("Option", "Meaning"), [(f"`{n}`", h) for n, h in own]).rstrip())
    return "\n\n".join(filter(None, parts))


def contexts_from(context):
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            yield from contexts_from(click.Context(group.get_command(context, name), context, name))


def test_the_reference_of_the_command_line_is_current():
    root, *others = contexts_from(click.Context(cli, info_name="stilts"))
    shared = [option for option in options_of(root) if option[0] != "--version"]
    sections = [section_of(root, []), *(section_of(context, shared) for context in others)]
    check_generated("cli.md", "## Commands\n\n", "\n\n".join(sections) + "\n")


@pytest.mark.parametrize(
    ("heading", "key", "module"), [("Events", "type", events), ("Commands", "cmd", commands)]
)
def test_each_event_and_command_is_listed_with_exactly_its_fields(heading, key, module):
    section = page("events.md").partition(f"\n## {heading}\n")[2].partition("\n#")[0]
    rows = re.findall(r"^\| `?([a-z_]+)`? \|(.*?)\|", section, re.MULTILINE)
    listed = {name: set(re.findall(r"`(\w+)\??`", cell)) for name, cell in rows}
    kinds = [getattr(kind, "model_fields", {}) for kind in vars(module).values()]
    common = (key, *events.Event.model_fields)
    assert listed == {
        kind[key].default: {to_camel(name) for name in kind if name not in common}
        for kind in kinds
        if key in kind and not kind[key].is_required()
    }


def prose_of(path):
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_link_leads_somewhere_and_the_readme_has_every_page():
    broken, linked = [], set()
    for source in PAGES:
        prose = re.sub(r"`[^`\n]*`", "", prose_of(source))
        for name, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose):
            target = (source.parent / name).resolve() if name else source
            linked.add((source.name, target.name))
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{source.name}: {name}#{anchor}")
    assert broken == []
    assert [each.name for each in PAGES[1:] if ("README.md", each.name) not in linked] == []
