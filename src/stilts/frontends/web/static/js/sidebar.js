// The list of chats, whichever front end they come from.

import { get } from "./api.js";
import { chatMenu } from "./chat-menu.js";
import { $, arrange, h } from "./dom.js";
import { newChat } from "./follow.js";
import { iconButton } from "./icons.js";
import { state, watch } from "./state.js";

const PAGE = 100;
const POLL_MS = 2500;
const TYPING_MS = 150;
const DAY_SECONDS = 86400;
const narrow = matchMedia("(max-width: 860px)");

let listing = { chats: [], more: false };
let limit = PAGE;
let latestLoad;
let rows = new Map();

export function startSidebar() {
  let typing, seen;
  $("#new-chat").onclick = newChat;
  $("#show-sidebar").onclick = () => showSidebar(true);
  $("#hide-sidebar").onclick = () => showSidebar(false);
  $("#search").oninput = () => {
    limit = PAGE;
    clearTimeout(typing);
    typing = setTimeout(load, TYPING_MS);
  };
  narrow.onchange = () => showSidebar(!narrow.matches);
  narrow.onchange();
  watch(["visit"], () => narrow.matches && showSidebar(false));
  watch(["listed"], load);
  watch(["chat"], ({ chat }) => {
    const now = JSON.stringify([chat.id, chat.title, mark(chat.state)]);
    if (now === seen) return;
    seen = now;
    draw();
    load();
  });
  // A search reads every message, so it is not repeated.
  setInterval(() => document.hidden || $("#search").value || load(), POLL_MS);
}

export function showSidebar(shown) {
  document.body.classList.toggle("with-sidebar", shown);
}

async function load() {
  const loading = (latestLoad = get("/chats", { q: $("#search").value, limit }));
  const found = await loading.catch(() => null); // The chat in view reports a lost server.
  if (!found || loading !== latestLoad) return;
  listing = found;
  draw();
}

function draw() {
  const earlier = rows;
  rows = new Map();
  const kept = (key, make) => rows.set(key, earlier.get(key) ?? make()).get(key);
  const children = [...Map.groupBy(listing.chats, age)].flatMap(([label, chats]) => [
    kept(label, () => h("h3", {}, label)),
    ...chats.map((chat) => {
      const key = JSON.stringify([chat.id, chat.title, chat.pinned, mark(chat.state)]);
      const element = kept(key, () => row(chat));
      element.firstChild.ariaCurrent = chat.id === state.chat.id ? "page" : null;
      return element;
    }),
  ]);
  if (listing.more)
    children.push(kept("more", () => h("button.row", { onclick: more }, "Show more")));
  if (!children.length)
    children.push(h("p.muted", {}, $("#search").value ? "No chat matches." : "No chats yet."));
  arrange($("#chats"), children);
}

function more() {
  limit += PAGE * 2;
  load();
}

function row(chat) {
  const title = chat.title || "Untitled";
  const doing = mark(chat.state);
  return h(
    "div.chat",
    {},
    h("a", { href: `#${chat.id}`, title, dir: "auto" }, title),
    doing === "waiting" && h("span.badge.warn", {}, "Needs you"),
    doing === "busy" && h("span.spinner", { title: "Working" }),
    iconButton("more", "Options", (event) => chatMenu(event.currentTarget, chat)),
  );
}

const mark = (doing = "idle") => /^(idle|waiting)/.exec(doing)?.[0] ?? "busy";

function age(chat) {
  if (chat.pinned) return "Pinned";
  const days = (new Date().setHours(24, 0, 0, 0) / 1000 - chat.updated) / DAY_SECONDS;
  if (days <= 2) return days <= 1 ? "Today" : "Yesterday";
  if (days <= 8) return "Previous 7 days";
  return new Date(chat.updated * 1000).toLocaleDateString("en", { month: "long", year: "numeric" });
}
