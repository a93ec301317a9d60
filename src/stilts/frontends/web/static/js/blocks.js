// The parts of a reply: thinking, calls and text. Each view is { kind, element, draw }.

import { output } from "./diff.js";
import { arrange, fill, h, setText } from "./dom.js";
import { count, duration } from "./format.js";
import { icon } from "./icons.js";
import { setProse } from "./prose.js";

const VIEWS = { text: textView, thinking: thinkingView, call: callsView, note: noteView };

export function replyView() {
  const element = h("div.reply");
  let views = [];
  function draw(blocks, isRunning) {
    const groups = grouped(blocks);
    views = groups.map((group, index) => {
      const { kind } = group[0];
      const view = views[index]?.kind === kind ? views[index] : { kind, ...VIEWS[kind]() };
      view.draw(group, isRunning && index === groups.length - 1);
      return view;
    });
    arrange(
      element,
      views.map((view) => view.element),
    );
  }
  return { element, draw };
}

/** Calls in a row make one list. */
function grouped(blocks) {
  const groups = [];
  for (const block of blocks) {
    if (block.kind === "call" && groups.at(-1)?.[0].kind === "call") groups.at(-1).push(block);
    else groups.push([block]);
  }
  return groups;
}

function textView() {
  const element = h("div.prose", { dir: "auto" });
  let shown;
  return { element, draw: ([{ html }]) => html === shown || setProse(element, (shown = html)) };
}

function noteView() {
  const element = h("p.notice");
  return { element, draw: ([{ text }]) => setText(element, text) };
}

/** Open while it is the latest thing to happen, unless the user has opened or closed it. */
function fold(kind, symbol, content) {
  const label = h("span");
  let isUsers = false;
  const summary = h(
    "summary",
    { onclick: () => (isUsers = true) },
    icon(symbol),
    label,
    icon("chevron"),
  );
  const element = h(`details.fold.${kind}`, {}, summary, content);
  function draw(text, isLatest) {
    setText(label, text);
    if (!isUsers) element.open = isLatest;
  }
  return { element, draw };
}

function thinkingView() {
  const thought = textView();
  const frame = fold("thinking", "bulb", thought.element);
  function draw([block], isLatest) {
    const time = block.seconds === null ? "" : ` for ${duration(block.seconds)}`;
    frame.draw(`${isLatest ? "Thinking" : "Thought"}${time}`, isLatest);
    thought.draw([block]);
  }
  return { element: frame.element, draw };
}

function callsView() {
  const list = h("div");
  const frame = fold("calls", "terminal", list);
  const rows = new WeakMap();
  function draw(calls, isLatest) {
    const names = [...new Set(calls.map((call) => call.tool))].join(", ");
    frame.draw(`${count(calls.length, "call")}: ${names}`, isLatest);
    for (const call of calls) if (!rows.has(call)) rows.set(call, callRow(call));
    arrange(
      list,
      calls.map((call) => rows.get(call)),
    );
  }
  return { element: frame.element, draw };
}

function callRow({ tool, arguments: given, status, text }) {
  const first = Object.values(given)[0] ?? "";
  const subject = (typeof first === "string" ? first : JSON.stringify(first)).slice(0, 200);
  const mark =
    { running: h("span.spinner"), done: icon("check") }[status] ?? h("span.badge.bad", {}, status);
  const summary = h("summary", {}, h("code", {}, tool), h("span.subject", {}, subject), mark);
  const body = h("div");
  const ontoggle = () => fill(body, output(JSON.stringify(given, null, 2)), text && output(text));
  return h("details.call", { ontoggle }, summary, body);
}
