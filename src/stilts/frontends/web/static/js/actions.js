// What the user does to the chat in view.

import { call, eventsOf, get, request } from "./api.js";
import { adopt, newChat } from "./follow.js";
import { state, update } from "./state.js";

let queue = Promise.resolve();

/** One at a time, so that a prompt follows the change of setting that was made before it. */
export function withChat(work) {
  const {
    visit,
    chat: { id },
  } = state;
  const done = queue.then(async () => {
    const isHere = () => state.visit === visit;
    const known = id ?? (isHere() && state.chat.id);
    if (known) return work(known);
    const chat = await call("POST", "/chats", {});
    if (isHere()) adopt(chat);
    return work(chat.id);
  });
  queue = done.catch(() => {});
  return done;
}

export const changeChat = (changes) => withChat((id) => call("PUT", `/chats/${id}`, changes));

/** `change` takes the options as the server has them, and gives those that differ. */
export const changeOptions = (change) =>
  withChat(async (id) => {
    const { options } = await get(`/chats/${id}`, { turns: 1 });
    await call("PUT", `/chats/${id}`, { options: { ...options, ...change(options) } });
  });

/** With no value, the setting goes back to the usual one. */
export const changeSetting = (key, value) =>
  changeOptions(({ settings }) => ({ settings: { ...settings, [key]: value } }));

export async function savePreferences(changes) {
  update({ settings: await call("PUT", "/settings", changes) });
}

export async function generate(body) {
  const response = await withChat((chatId) => request("POST", "/generate", { ...body, chatId }));
  update({ sent: body.text });
  if (body.text.startsWith("/")) obey(response);
  else response.body.cancel(); // The chat's own stream shows the run.
}

async function obey(response) {
  for await (const event of eventsOf(response)) {
    if (event.then === "resume") location.hash = event.resumeId;
    if (event.then === "exit") await call("POST", `/chats/${event.chatId}/close`).then(newChat);
  }
}

export const tell = (verb, body) => call("POST", `/generate/${state.chat.id}/${verb}`, body);

export const onTurn = (method, id, verb = "") =>
  call(method, `/chats/${state.chat.id}/turns/${id}${verb && `/${verb}`}`);
