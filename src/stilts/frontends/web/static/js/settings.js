// The dialog of what all chats share.

import { savePreferences } from "./actions.js";
import { call, get } from "./api.js";
import { dialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { field, labelled, select } from "./fields.js";
import { pickFolder } from "./folders.js";
import { count } from "./format.js";
import { state, update } from "./state.js";
import { setTheme, theme } from "./theme.js";

const RULES = { runs: "Runs", reviewed: "Reviewed", asks: "Asks", off: "Off" };
const PAGES = { General: general, Models: models, Search: search, Tools: tools };

const saved = () => state.settings.preferences;
let saving = Promise.resolve();

/** One at a time, since each sends the whole table. With no value, the key is dropped. */
function save(table, key, value) {
  const done = saving.then(() => savePreferences({ [table]: { ...saved()[table], [key]: value } }));
  saving = done.catch(() => {});
  return done;
}

export async function openSettings() {
  update({ settings: await get("/settings") });
  const page = h("div.stack.page");
  const tabs = Object.keys(PAGES).map((name) => h("button", { onclick: () => show(name) }, name));
  async function show(name) {
    for (const tab of tabs) tab.ariaPressed = tab.textContent === name;
    fill(page, await PAGES[name]());
  }
  dialog("Settings", "settings", h("div.segments", {}, tabs), page);
  await show("General");
}

function shared(key, label, type) {
  const made = field(
    key,
    label,
    () => saved().settings[key],
    (value) => save("settings", key, value),
    type,
  );
  made.element.firstChild.append(h("small", {}, made.element.title));
  return made;
}

function general() {
  const themes = select(
    { system: "System", light: "Light", dark: "Dark" },
    { onchange: () => setTheme(themes.value) },
  );
  themes.value = theme();
  const use = async (workspace) => {
    await savePreferences({ workspace });
    folder.value = saved().workspace;
  };
  const folder = h("input", {
    value: saved().workspace,
    placeholder: "Current folder",
    onchange: () => use(folder.value.trim()),
  });
  const browse = h(
    "button.button",
    { onclick: () => pickFolder(state.settings.newChat.workspace, use) },
    "Browse",
  );
  const key = "workspace.outside_paths";
  const lines = () =>
    outside.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
  const outside = h("textarea", {
    value: (saved().settings[key] ?? []).join("\n"),
    placeholder: state.settings.fields[key].usual.join("\n") || "One folder a line",
    onchange: () => save("settings", key, lines().length ? lines() : undefined),
  });
  return [
    labelled("Theme", themes),
    labelled("Default workspace", h("div.inline", {}, folder, browse)),
    labelled(["Outside paths", h("small", {}, state.settings.fields[key].description)], outside),
  ];
}

function models() {
  const names = h(
    "datalist",
    { id: "model-names" },
    state.models.map(({ name }) => h("option", { value: name })),
  );
  const others = [
    shared("routing.helper", "Helper model", "text"),
    shared("routing.vision", "Vision model", "text"),
  ];
  for (const { input } of others) input.setAttribute("list", names.id);
  const alive = [
    shared("runtime.idle_seconds", "Keep-alive, in seconds"),
    shared("ollama.keep_alive_seconds", "Ollama keep-alive, in seconds"),
  ];
  return [names, [...alive, ...others].map((each) => each.element)];
}

function search() {
  const key = "web.searxng_url";
  const [url, result] = [shared(key, "SearXNG URL", "text"), h("div", { role: "status" })];
  const onchange = () => {
    url.element.hidden = provider.value !== "searxng";
    if (url.element.hidden) save("settings", key, (url.input.value = ""));
    else url.input.focus();
  };
  const provider = select({ duckduckgo: "DuckDuckGo", searxng: "SearXNG" }, { onchange });
  url.element.hidden = !(saved().settings[key] ?? state.settings.fields[key].usual);
  provider.value = url.element.hidden ? "duckduckgo" : "searxng";
  const test = async () => {
    fill(result, h("span.spinner"));
    await saving;
    try {
      const { hits } = await call("POST", "/search", { query: "wikipedia" });
      fill(
        result,
        h(
          "p.notice",
          {},
          `It answers, with ${count(hits.length, "result")}. ${hits[0]?.title ?? ""}`,
        ),
      );
    } catch (error) {
      fill(result, h("p.problem", {}, error.message));
    }
  };
  const tester = h("div.inline", {}, h("button.button", { onclick: test }, "Test search"));
  return [
    labelled("Provider", provider),
    url.element,
    shared("web.region", "Region", "text").element,
    tester,
    result,
  ];
}

async function tools() {
  const row = ({ name, description, effect, rule }) => {
    const show = () => (picker.value = saved().rules[name] ?? "");
    const onchange = () => save("rules", name, picker.value || undefined).finally(show);
    const picker = select(
      { "": rule ? `Usual (${rule})` : "By approval mode", ...RULES },
      { onchange, "aria-label": name },
    );
    show();
    return labelled(
      [h("code", {}, name), h("span.badge", {}, effect), h("small", {}, description)],
      picker,
    );
  };
  return (await get("/tools")).map(row);
}
