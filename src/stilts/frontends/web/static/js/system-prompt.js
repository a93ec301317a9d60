// A chat's system prompt, and the presets. The built-in ones can be copied but not changed.

import { changeSetting, savePreferences } from "./actions.js";
import { askText } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { setting, state } from "./state.js";

const set = (text) => changeSetting("system", text || undefined);

export function systemPrompt() {
  const own = () => state.settings.preferences.presets;
  const without = (title) => own().filter((each) => each.title !== title);
  const chosen = () => own().find((each) => each.text === setting("system"));
  const save = async () => {
    const text = box.value;
    const title = await askText("Name the preset", chosen()?.title ?? "", 80);
    if (!title) return;
    await savePreferences({ presets: [...without(title), { title, text }] });
    await set(text);
  };

  const picker = h("select", { "aria-label": "Preset", onchange: () => set(picker.value) });
  const box = h("textarea", {
    "aria-label": "System prompt",
    placeholder: "The built-in prompt",
    onchange: () => set(box.value),
  });
  const copy = h("button.button", { onclick: () => set(box.value) }, "Edit a copy");
  const keep = h("button.button", { onclick: save }, "Save as preset");
  const remove = h(
    "button.button",
    { onclick: () => savePreferences({ presets: without(chosen().title) }) },
    "Delete preset",
  );

  function draw() {
    const [system, { presets }] = [setting("system"), state.settings];
    const builtIn = Object.hasOwn(presets, system) ? presets[system] : null;
    const option = (value, label) => h("option", { value }, label);
    fill(
      picker,
      option("", "Default"),
      Object.entries(presets).map(([name, { title }]) => option(name, title)),
      own().map(({ title, text }) => option(text, title)),
      system && !builtIn && !chosen() && option(system, "Custom"),
    ).value = system;
    if (document.activeElement !== box) box.value = builtIn?.text ?? system;
    box.readOnly = keep.hidden = Boolean(builtIn);
    copy.hidden = !builtIn;
    remove.hidden = !chosen();
  }

  return {
    element: h("div.stack", {}, picker, box, h("div.inline", {}, copy, keep, remove)),
    draw,
  };
}
