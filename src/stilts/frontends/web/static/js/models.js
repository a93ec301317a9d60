// The model picker.

import { changeChat } from "./actions.js";
import { call, get } from "./api.js";
import { dialog, toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { bytes, capital, compact, dotted, modelName, whole } from "./format.js";
import { icon } from "./icons.js";
import { pullForm } from "./pull.js";
import { state, update } from "./state.js";

const AUTO = {
  name: "auto",
  url: "",
  capabilities: [],
  about: "Each turn goes to the local model that suits it",
};

export async function loadModels() {
  const listed = await get("/models");
  update({ models: listed.models });
  return listed;
}

export async function pickModel() {
  let problems = [];
  const list = h("div.list");
  const pull = pullForm(refresh);
  const filter = h("input", {
    type: "search",
    placeholder: "Filter, or type a reference and its server's URL",
    "aria-label": "Filter models",
    autofocus: true,
    oninput: draw,
    onkeydown: (event) => event.key === "Enter" && list.querySelector(".row:enabled")?.click(),
  });
  const element = dialog("Models", "models", filter, list, pull.element);

  function draw() {
    const typed = filter.value.trim();
    const shown = [...state.models, AUTO].filter((each) =>
      each.name.toLowerCase().includes(typed.toLowerCase()),
    );
    if (typed && !shown.length) shown.push(asTyped(typed));
    fill(
      list,
      problems.map((text) => h("p.problem", {}, icon("alert"), text)),
      shown.map(row),
    );
  }

  async function refresh() {
    const listed = await loadModels();
    problems = listed.problems;
    pull.suggest(listed.suggested);
    draw();
  }

  function row(entry) {
    const choose = async () => {
      await changeChat({ model: entry.name, url: entry.url });
      element.close();
    };
    const unload = async () => {
      await call("POST", "/models/unload", { model: entry.name });
      toast(`Unloaded ${modelName(entry.name)}.`);
      await refresh();
    };
    const properties = { onclick: choose, title: entry.name, disabled: Boolean(entry.unavailable) };
    const canUnload = entry.running && ["embedded", "ollama"].includes(entry.server);
    return h(
      "div.model",
      {},
      h(
        "button.row",
        properties,
        described(entry),
        entry.name === state.chat.model && icon("check"),
      ),
      canUnload && h("button.button", { onclick: unload }, "Unload"),
    );
  }

  draw();
  await refresh();
}

function asTyped(text) {
  const [name, url = ""] = text.split(/\s+(?=https?:\/\/)/);
  return { name, url, capabilities: [], about: url ? `Use it at ${url}` : "Use it as typed" };
}

function described(entry) {
  const place = entry.location && dotted(capital(entry.location), entry.destination);
  const facts = dotted(
    entry.server,
    entry.parameters && `${compact(entry.parameters)} parameters`,
    entry.size && bytes(entry.size),
    entry.contextWindow && `${whole(entry.contextWindow)} tokens of context`,
  );
  return h(
    "span",
    {},
    h("strong", {}, modelName(entry.name)),
    place && h(entry.location === "local" ? "span.badge" : "span.badge.warn", {}, place),
    entry.running &&
      h("span.badge.good", {}, dotted("Loaded", entry.memory && bytes(entry.memory))),
    entry.capabilities
      .filter((each) => each !== "completion")
      .map((each) => h("span.badge.accent", {}, each)),
    h("small", {}, entry.unavailable || entry.about || facts),
  );
}
