// The panel of one chat's options.

import { changeOptions, changeSetting, savePreferences, withChat } from "./actions.js";
import { get } from "./api.js";
import { toast } from "./dialogs.js";
import { $, fill, h } from "./dom.js";
import { field, labelled } from "./fields.js";
import { icon, iconButton } from "./icons.js";
import { state, watch } from "./state.js";
import { systemPrompt } from "./system-prompt.js";

const LIMITS = {
  "agent.thinking_tokens": "Thinking budget",
  "agent.max_seconds": "Time limit, in seconds",
  "sampling.max_tokens": "Output cap",
  context_window: "Context length",
};
const SAMPLING = {
  "sampling.temperature": "Temperature",
  "sampling.top_p": "Top-p",
  "sampling.top_k": "Top-k",
  "sampling.min_p": "Min-p",
  "sampling.repeat_penalty": "Repeat penalty",
  "sampling.repeat_last_n": "Repeat window",
  "sampling.seed": "Seed",
};
const AGENT = { approve: "Approval", guidance: "Guidance", "agent.max_steps": "Step limit" };

const panel = $("#controls");
const parts = [];

export function startControls() {
  let drawn;
  $("#toggle-controls").onclick = () => showControls(panel.hidden);
  watch(["chat", "settings"], ({ chat, settings }) => {
    if (drawn !== (drawn = JSON.stringify([chat.options, settings.preferences]))) draw();
  });
}

export function showControls(shown) {
  if (shown && !parts.length) build();
  panel.hidden = !shown;
  $("#toggle-controls").ariaExpanded = shown;
}

const draw = () => parts.forEach((part) => part.draw());

function shown(part) {
  parts.push(part);
  return part.element;
}

const fields = (labels) =>
  Object.entries(labels).map(([key, label]) =>
    shown(
      field(
        key,
        label,
        () => state.chat.options.settings[key],
        (value) => changeSetting(key, value),
      ),
    ),
  );

function checkbox(label, title, read, change) {
  const input = h("input", {
    type: "checkbox",
    onchange: () => changeOptions((old) => change(input.checked, old)),
  });
  return shown({
    element: labelled(label, input, title),
    draw: () => (input.checked = read(state.chat.options)),
  });
}

const section = (title, open, ...content) =>
  h("details", { open }, h("summary", {}, title, icon("chevron")), h("div.stack", {}, content));

async function build() {
  const tools = h("div.stack");
  const guard = checkbox(
    "Loop guard",
    "Stop a model that repeats itself.",
    (o) => o.loopGuard,
    (loopGuard) => ({ loopGuard }),
  );
  const reset = () => changeOptions(() => ({ settings: {}, loopGuard: true, toolsOff: [] }));
  fill(
    panel,
    h(
      "div.head",
      {},
      h("h2", {}, "Chat controls"),
      iconButton("close", "Close controls", () => showControls(false)),
    ),
    h(
      "div.body",
      {},
      section("System prompt", true, shown(systemPrompt())),
      section("Limits", true, guard, fields(LIMITS)),
      section("Sampling", true, fields(SAMPLING)),
      section("Agent", true, fields(AGENT)),
      section("Tools", false, tools),
    ),
    h(
      "div.buttons",
      {},
      h("button.button", { onclick: reset }, "Reset"),
      h("button.button.primary", { onclick: useAsDefaults }, "Use as defaults"),
    ),
  );
  draw();
  fill(tools, (await get("/tools")).map(toolSwitch));
  draw();
}

const toolSwitch = ({ name, description }) =>
  checkbox(
    name,
    description,
    ({ toolsOff }) => !toolsOff.includes(name),
    (isOn, { toolsOff }) => ({
      toolsOff: isOn ? toolsOff.filter((each) => each !== name) : [...toolsOff, name],
    }),
  );

async function useAsDefaults() {
  const { options } = await withChat((id) => get(`/chats/${id}`, { turns: 1 }));
  await savePreferences({ defaults: options });
  toast("New chats will start with these controls.");
}
