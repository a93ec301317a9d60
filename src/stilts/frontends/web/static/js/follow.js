// Showing the chat that the address names, and keeping up with it.

import { get } from "./api.js";
import { $ } from "./dom.js";
import { state, update } from "./state.js";

const PAGE_TURNS = 30;
const RETRY_MS = 2000;

let source, retry;
let mostTurns = PAGE_TURNS;

const blank = (id) => ({
  ...state.settings.newChat,
  id,
  title: "",
  turns: [],
  earlier: 0,
  waiting: [],
  asides: [],
  context: { used: 0, size: 0, counted: false },
  isLoading: Boolean(id),
});

export function startFollowing() {
  addEventListener("hashchange", route);
  // A browser keeps only six connections to a server, so a hidden tab gives up its own.
  document.addEventListener("visibilitychange", connect);
  route();
}

/** A chat that the page has just made of the blank one. */
export function adopt(chat) {
  history.pushState(null, "", `#${chat.id}`);
  update({ chat });
  connect();
}

export function showEarlier() {
  mostTurns += PAGE_TURNS * 2;
  connect();
}

export async function newChat() {
  update({ settings: await get("/settings") });
  if (location.hash) history.pushState(null, "", "/");
  route();
}

function route() {
  mostTurns = PAGE_TURNS;
  update({ chat: blank(/^#(\w+)$/.exec(location.hash)?.[1] ?? null), visit: {} });
  connect();
}

function connect() {
  source?.close();
  clearTimeout(retry);
  const { id } = state.chat;
  if (!id || document.hidden) return;
  source = new EventSource(`/api/chats/${id}/view?turns=${mostTurns}`);
  source.onmessage = ({ data }) => {
    $("#banner").hidden = true;
    update({ chat: merged(JSON.parse(data)) });
  };
  source.onerror = () => recover(id);
}

async function recover(id) {
  source.close();
  const failure = await get(`/chats/${id}`, { turns: 1 }).then(
    () => null,
    (error) => error,
  );
  if (state.chat.id !== id) return;
  if (failure?.status === 404) return newChat();
  if (failure) Object.assign($("#banner"), { textContent: failure.message, hidden: false });
  retry = setTimeout(connect, RETRY_MS);
}

/** What did not change stays the same object, which is how the views know to leave it alone. */
function merged(frame) {
  const known = new Map(state.chat.turns.map((turn) => [turn.id, turn]));
  const whole = (turn) => ({
    ...turn,
    blocks: turn.blocks.map((block, index) => block ?? known.get(turn.id).blocks[index]),
  });
  return { ...frame, turns: frame.turns.map((turn) => known.get(turn) ?? whole(turn)) };
}
