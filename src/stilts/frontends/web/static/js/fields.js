// A labelled input for a setting. The server says what it means and what is usual.

import { h } from "./dom.js";
import { state } from "./state.js";

export const select = (choices, properties) =>
  h(
    "select",
    properties,
    Object.entries(choices).map(([value, label]) => h("option", { value }, label)),
  );

export const labelled = (label, input, title = "") =>
  h("label.field", { title }, h("span", {}, label), input);

/** `save` gets undefined for a blank. If it fails, the input goes back to the saved value. */
export function field(key, label, read, save, type = "number") {
  const { description, usual, choices } = state.settings.fields[key];
  const input = choices.length
    ? select({ "": `Usual (${usual})`, ...Object.fromEntries(choices.map((each) => [each, each])) })
    : h("input", {
        inputMode: type === "number" ? "decimal" : "text",
        placeholder: String(usual ?? "Model's own"),
      });
  const show = () => (input.value = read() ?? "");
  input.onchange = async () => {
    const text = input.value.trim();
    const number = type === "number" ? Number(text) : NaN;
    try {
      await save(text === "" ? undefined : Number.isFinite(number) ? number : text);
    } catch (error) {
      show();
      throw error;
    }
  };
  show();
  return {
    input,
    element: labelled(label, input, description),
    draw: () => document.activeElement === input || show(),
  };
}
