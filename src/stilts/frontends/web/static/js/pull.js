// Downloading a model. It goes on while the picker is closed.

import { eventsOf, request } from "./api.js";
import { toast } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { bytes, dotted, modelName } from "./format.js";

const input = h("input", {
  placeholder: "hf:OWNER/REPO or ollama:NAME",
  "aria-label": "Model to pull",
  required: true,
});
const button = h("button.button", {}, "Pull");
const bar = h("progress", { hidden: true });
const status = h("small.muted");
const suggestions = h("div.chips");
const element = h(
  "form.pull",
  {},
  h("h3", {}, "Download a model"),
  h("div.inline", {}, input, button),
  bar,
  status,
  suggestions,
);

let download = null;

export function pullForm(onPulled) {
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (download) return download.abort();
    await pull(input.value.trim());
    await onPulled();
  };
  const suggestion = (name) =>
    h(
      "button.pill",
      { type: "button", title: name, onclick: () => (input.value = name) },
      modelName(name),
    );
  return { element, suggest: (names) => fill(suggestions, names.map(suggestion)) };
}

async function pull(model) {
  const { signal } = (download = new AbortController());
  show(true);
  try {
    for await (const event of eventsOf(
      await request("POST", "/models/pull", { model }, { signal }),
    )) {
      if (event.type === "command_finished") finish(event);
      else advance(event);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    download = null;
    show(false);
  }
}

function show(isPulling) {
  button.textContent = isPulling ? "Pause" : "Pull";
  input.readOnly = isPulling;
  bar.hidden = !isPulling;
  advance({});
}

function advance({ content, done, total, unit }) {
  if (total) bar.value = done / total;
  else bar.removeAttribute("value");
  status.textContent = dotted(
    content,
    total && unit === "bytes" && `${bytes(done)} of ${bytes(total)}`,
  );
}

function finish({ status, content }) {
  const failed = status !== "done";
  toast(failed ? content : `Pulled ${content}.`, { failed });
}
