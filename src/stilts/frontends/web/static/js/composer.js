// The box that prompts are written in. What is typed outlasts a reload and a refusal.

import { generate, tell } from "./actions.js";
import { $ } from "./dom.js";
import { startHints } from "./hints.js";
import { isBusy, state, update, watch } from "./state.js";
import { editLastPrompt } from "./transcript.js";

const box = $("#prompt");
const touch = matchMedia("(pointer: coarse)");
const draftKey = () => `draft ${state.chat.id ?? ""}`;

let awaited = null;

export function startComposer() {
  let key;
  box.oninput = () => setPrompt(box.value);
  box.onkeydown = onKey;
  $("#send").onclick = send;
  $("#stop").onclick = () => tell("stop");
  startHints((text) => {
    setPrompt(text);
    box.focus();
  });
  watch(["visit"], () => {
    [key, awaited] = [draftKey(), null];
    setPrompt(sessionStorage.getItem(key) ?? "");
    if (!touch.matches) box.focus();
  });
  watch(["chat"], ({ chat }) => {
    if (key === "draft " && chat.id && !chat.isLoading) {
      sessionStorage.removeItem(key); // The blank chat has become a real one.
      key = draftKey();
      setPrompt(box.value);
    }
    takeBackIfRefused(chat);
  });
  watch(["chat", "typed", "pending"], draw);
}

function setPrompt(text) {
  if (box.value !== text) box.value = text;
  box.rows = text.split("\n", 12).length; // For browsers without field-sizing.
  sessionStorage.setItem(draftKey(), text.slice(0, 100_000));
  update({ typed: text });
}

function canSend({ typed, pending }) {
  const isReady = pending.every((item) => item.id) && !(isBusy() && pending.length);
  return isReady && Boolean(typed.trim());
}

function draw() {
  $("#send").disabled = !canSend(state);
  $("#send").hidden = isBusy() && !canSend(state);
  $("#stop").hidden = !isBusy();
  box.placeholder = isBusy()
    ? "Add something while it works"
    : "Message Stilts, or type / for commands";
}

function onKey(event) {
  if (event.isComposing) return;
  if (event.key === "Enter" && !event.shiftKey && !touch.matches) {
    event.preventDefault();
    send();
  } else if (event.key === "ArrowUp" && !box.value && !isBusy()) {
    event.preventDefault();
    editLastPrompt();
  }
}

async function send() {
  if (!canSend(state)) return;
  const { typed: text, pending, chat } = state;
  const steers = isBusy() && !/^\/[\w-]+(\s|$)/.test(text);
  setPrompt("");
  update({ pending: [] });
  awaited = { text, after: chat.turns.at(-1)?.id ?? 0 };
  try {
    await (steers
      ? tell("steer", { text })
      : generate({ text, attachments: pending.map((item) => item.id) }));
  } catch (error) {
    setPrompt(box.value || text);
    update({ pending });
    throw error;
  }
}

/** A prompt that did not fit is not kept in the chat, so it comes back to be shortened. */
function takeBackIfRefused({ turns }) {
  const last = turns.at(-1);
  if (!awaited || !last || last.id <= awaited.after || last.status === "running") return;
  if (last.error && !last.prompt && !box.value) setPrompt(awaited.text);
  awaited = null;
}
