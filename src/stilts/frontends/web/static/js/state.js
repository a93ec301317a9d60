// What the page knows, and who is to be told when it changes.

export const state = { settings: null, chat: null, models: [], pending: [], typed: "" };

const watchers = [];

export function update(changes) {
  Object.assign(state, changes);
  for (const { keys, draw } of watchers) if (keys.some((key) => key in changes)) draw(state);
}

export function watch(keys, draw) {
  watchers.push({ keys, draw });
  draw(state);
}

/** A setting's value in the chat. Search has to be turned on for a chat that only talks. */
export function setting(key) {
  const { mode, settings } = state.chat.options;
  const usual = key === "web.search" && mode === "chat" ? "off" : state.settings.fields[key].usual;
  return settings[key] ?? usual;
}

export const isBusy = () => Boolean(state.chat.readout);
export const modelEntry = () => state.models.find((entry) => entry.name === state.chat.model);
