"""Every setting: the ones that flags also set, then one table for each layer."""

from typing import Annotated, Literal

from pydantic import Field

from stilts.agent.settings import AgentProfile, AgentSettings, Guidance
from stilts.core.events import ApprovalMode
from stilts.core.model import Think
from stilts.core.settings import NEEDS_TRUST, Settings
from stilts.knowledge.documents.settings import DocumentSettings
from stilts.knowledge.media.settings import MediaSettings
from stilts.knowledge.memory.settings import MemorySettings
from stilts.knowledge.settings import IndexSettings
from stilts.knowledge.web.settings import WebSettings
from stilts.models.routing.settings import RoutingSettings
from stilts.models.settings import Sampling
from stilts.runtime.ollama.settings import OllamaSettings
from stilts.runtime.settings import RuntimeSettings
from stilts.safety.permissions import PermissionSettings
from stilts.safety.settings import CommandSettings
from stilts.tools.extensions.settings import ExtensionSettings
from stilts.workspace.settings import WorkspaceSettings


class TuiSettings(Settings):
    theme: Literal["terminal", "dark", "light"] = Field(
        default="terminal", description="The colours: terminal (its own), dark or light."
    )
    mouse: bool = Field(default=False, description="Capture the mouse from the start.")
    editor: Annotated[str, NEEDS_TRUST] = Field(
        default="", description="The command for ctrl+t; empty means $VISUAL or $EDITOR."
    )
    diff_viewer: Annotated[str, NEEDS_TRUST] = Field(
        default="", description="The command for ctrl+g; empty means the built-in viewer."
    )


class Config(Settings):
    model: Annotated[str, NEEDS_TRUST] = Field(
        default="", description="The model, or auto; empty means the pinned or the last one."
    )
    url: Annotated[str, NEEDS_TRUST] = Field(
        default="", description="The server, for ollama:, llama: and openai: models."
    )
    guidance: Guidance = Field(default="auto", description="Who steers: auto, guided or free.")
    approve: Annotated[ApprovalMode, NEEDS_TRUST] = Field(
        default="auto", description="Which calls run without asking: auto, ask or all."
    )
    think: Think = Field(
        default="auto", description="Thinking: auto, on, off, low, medium, high or max."
    )
    system: str = Field(default="", description="A system prompt, or the name of a preset.")
    context_window: int = Field(
        default=16_384, ge=512, description="Tokens of context, or the model's maximum if lower."
    )
    agents: Annotated[dict[str, AgentProfile], NEEDS_TRUST] = Field(
        default={}, description="Named agents: description, model, prompt, tools and max_steps."
    )

    sampling: Sampling = Field(default_factory=Sampling)
    agent: AgentSettings = Field(default_factory=AgentSettings)
    permissions: PermissionSettings = Field(default_factory=PermissionSettings)
    commands: CommandSettings = Field(default_factory=CommandSettings)
    workspace: WorkspaceSettings = Field(default_factory=WorkspaceSettings)
    index: IndexSettings = Field(default_factory=IndexSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    runtime: RuntimeSettings = Field(default_factory=RuntimeSettings)
    ollama: OllamaSettings = Field(default_factory=OllamaSettings)
    routing: RoutingSettings = Field(default_factory=RoutingSettings)
    extensions: ExtensionSettings = Field(default_factory=ExtensionSettings)
    web: WebSettings = Field(default_factory=WebSettings)
    documents: DocumentSettings = Field(default_factory=DocumentSettings)
    media: MediaSettings = Field(default_factory=MediaSettings)
    tui: TuiSettings = Field(default_factory=TuiSettings)
