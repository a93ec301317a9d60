"""The preferences of all chats, the tools and commands there are, and trying a search."""

from typing import Any, Literal, get_args, get_origin

from fastapi import APIRouter
from pydantic import Field

from stilts.agent.system import PRESETS
from stilts.app.chats.options import (
    OF_A_CHAT,
    OF_ALL_CHATS,
    ChatOptions,
    Preferences,
    Strict,
    left_to_the_model,
)
from stilts.app.config import Loaded, fields
from stilts.app.home import home
from stilts.app.slash.registry import COMMANDS
from stilts.core.events import Wire
from stilts.core.tool import Effect
from stilts.frontends.web.guard import MAX_UPLOAD_BYTES
from stilts.frontends.web.routes.common import Chats, Confirmed
from stilts.knowledge.web.found import Results
from stilts.knowledge.web.web import Web
from stilts.safety.permissions import Permissions, Rule

router = APIRouter(tags=["settings"])


class Setting(Wire):
    description: str
    usual: Any = Field(description="Its value where it is not set here. Null: the model's own.")
    choices: tuple[str, ...]


class NewChat(Wire):
    workspace: str
    model: str
    url: str
    options: ChatOptions


class Settings(Wire):
    preferences: Preferences
    new_chat: NewChat
    fields: dict[str, Setting]
    presets: dict[str, dict[str, str]] = Field(description="The built-in ones, which are fixed.")
    commands: dict[str, str] = Field(description="What each slash command does, by its usage.")
    max_upload_bytes: int = MAX_UPLOAD_BYTES


class ToolEntry(Wire):
    name: str
    description: str
    effect: Effect
    origin: str
    rule: Rule | None = Field(description="That of the configuration.")


class Query(Strict):
    query: str = Field(min_length=1, max_length=400)


@router.get("/settings")
async def read_settings(desk: Chats) -> Settings:
    shared, choice, usual = desk.shared, desk.usual_model(), desk.shared.usual()
    return Settings(
        preferences=shared.saved,
        new_chat=NewChat(
            workspace=str(shared.workspace),
            model=choice.model,
            url=choice.url,
            options=shared.defaults,
        ),
        fields={key: _setting(key, usual) for key in (*OF_A_CHAT, *OF_ALL_CHATS)},
        presets={name: vars(preset) for name, preset in PRESETS.items()},
        commands={command.usage: command.summary for command in COMMANDS.values()},
    )


@router.put("/settings")
async def save_settings(desk: Chats, body: Preferences, confirmed: Confirmed = False) -> Settings:
    """What is left out stays as it is. An open chat takes the rest at its next prompt."""
    given = {name: getattr(body, name) for name in body.model_fields_set}
    await desk.shared.save(desk.shared.saved.model_copy(update=given), confirmed=confirmed)
    return await read_settings(desk)


@router.get("/tools")
async def list_tools(desk: Chats) -> list[ToolEntry]:
    rules = Permissions(desk.shared.usual().config.permissions, home() / "consents")
    return [
        ToolEntry(
            name=tool.name,
            description=tool.spec.description,
            effect=tool.effect,
            origin=tool.origin,
            rule=rules.rule(tool.name, *tool.aliases),
        )
        for tool in await desk.shared.tools()
    ]


@router.post("/search")
async def search(desk: Chats, body: Query) -> Results:
    """Search the web with the saved provider and region. Asking for it is the consent."""
    state = desk.hub.launch.state or home()
    return await Web(desk.shared.loaded().config.web, state / "web").search(body.query)


def _setting(key: str, usual: Loaded) -> Setting:
    field = fields()[key]
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    value = None if key in left_to_the_model(usual.config) else usual.value(key)
    return Setting(description=field.description or "", usual=value, choices=choices)
