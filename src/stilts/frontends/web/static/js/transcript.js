// The scrolling part: turns, what commands said, and cards that wait for an answer.

import { $, arrange, fill, h, setText } from "./dom.js";
import { showEarlier } from "./follow.js";
import { baseName, count } from "./format.js";
import { keyOf, requestCard } from "./requests.js";
import { isBusy, watch } from "./state.js";
import { turnView } from "./turn.js";

const NEAR_PIXELS = 40;
const scroller = $("#scroller");

let views = new Map();
let cards = new Map();
let drawnAsides;
let isAtEnd = true;

export const editLastPrompt = () => [...views.values()].at(-1)?.edit();

export function startTranscript() {
  let lastTop = 0;
  scroller.onscroll = () => {
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    // Only scrolling up lets go of the end. Text that arrives meanwhile does not.
    isAtEnd =
      scrollHeight - scrollTop - clientHeight < NEAR_PIXELS || (isAtEnd && scrollTop >= lastTop);
    lastTop = scrollTop;
    $("#to-end").hidden = isAtEnd;
  };
  const resized = new ResizeObserver(() => isAtEnd && toEnd());
  for (const element of [scroller, $(".column", scroller)]) resized.observe(element);
  $("#to-end").onclick = toEnd;
  $("#earlier").onclick = showEarlier;
  watch(["visit", "sent"], toEnd);
  watch(["chat"], draw);
}

function toEnd() {
  isAtEnd = true;
  scroller.scrollTop = scroller.scrollHeight;
}

function draw({ chat }) {
  const first = $("#turns").firstChild;
  const top = first?.getBoundingClientRect().top;
  views = new Map(chat.turns.map(({ id }) => [id, views.get(id) ?? turnView()]));
  chat.turns.forEach((turn, index) =>
    views.get(turn.id).draw(turn, index === chat.turns.length - 1),
  );
  arrange(
    $("#turns"),
    [...views.values()].map((view) => view.element),
  );
  setText($("#earlier"), `Show earlier (${count(chat.earlier, "turn")})`);
  $("#earlier").hidden = !chat.earlier;
  if (first?.previousSibling) scroller.scrollTop += first.getBoundingClientRect().top - top;

  cards = new Map(
    chat.waiting.map((event) => [keyOf(event), cards.get(keyOf(event)) ?? requestCard(event)]),
  );
  arrange($("#requests"), [...cards.values()]);
  drawAsides(chat.asides);
  drawWelcome(chat);
  $("#plan").hidden = !chat.plan;
  setText($("#plan pre"), chat.plan ?? "");
  document.body.classList.toggle("busy", isBusy());
}

function drawAsides(asides) {
  if (drawnAsides === (drawnAsides = JSON.stringify(asides))) return;
  fill(
    $("#asides"),
    asides.map(({ text, failed }) => h(failed ? "p.problem" : "pre.output", {}, text)),
  );
}

function drawWelcome({ isLoading, turns, asides, waiting, options, workspace }) {
  const isAgent = options.mode === "agent";
  $("#welcome").hidden = isLoading || turns.length + asides.length + waiting.length > 0;
  setText(
    $("#welcome h1"),
    isAgent ? `What shall we do in ${baseName(workspace)}?` : "What is on your mind?",
  );
  setText(
    $("#welcome p"),
    isAgent
      ? "Ask about its code, documents or data, or for a change. Edits can be undone."
      : "Nothing is read or changed but what you attach.",
  );
}
