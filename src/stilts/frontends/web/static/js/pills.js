// The composer's switches: workspace, search and thinking.

import { changeChat, changeSetting } from "./actions.js";
import { menu } from "./dialogs.js";
import { $, setText } from "./dom.js";
import { pickFolder } from "./folders.js";
import { baseName, capital } from "./format.js";
import { setting, state, watch } from "./state.js";

const PILLS = [
  {
    id: "#search-mode",
    key: "web.search",
    name: "Search",
    details: {
      off: "Never use the web",
      auto: "When a question needs it",
      always: "Before every answer",
    },
  },
  { id: "#think", key: "think", name: "Thinking", labels: { auto: "Default" } },
];

const label = (pill, value) => pill.labels?.[value] ?? capital(value);

export function startPills() {
  for (const pill of PILLS) $(pill.id).onclick = () => choose(pill);
  $("#workspace").onclick = () =>
    pickFolder(state.chat.workspace, (workspace) => changeChat({ workspace }));
  watch(["chat", "settings"], ({ chat }) => {
    $("#workspace").hidden = chat.options.mode !== "agent";
    show($("#workspace"), baseName(chat.workspace), `Workspace: ${chat.workspace}`);
    for (const pill of PILLS) {
      const value = setting(pill.key);
      show($(pill.id), `${pill.name}: ${label(pill, value).toLowerCase()}`);
      $(pill.id).classList.toggle("on", !["off", "auto"].includes(value));
    }
  });
}

function show(button, text, meaning = text) {
  setText(button.lastElementChild, text);
  button.title = button.ariaLabel = meaning;
}

function choose(pill) {
  const item = (value) => ({
    label: label(pill, value),
    detail: pill.details?.[value],
    checked: value === setting(pill.key),
    act: () => changeSetting(pill.key, value),
  });
  menu($(pill.id), state.settings.fields[pill.key].choices.map(item));
}
