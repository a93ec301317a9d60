// What the record says of a turn: errors, sources, changed files and checks.

import { generate, onTurn } from "./actions.js";
import { toast } from "./dialogs.js";
import { output } from "./diff.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";

export function outcome(turn, isLast) {
  const force = h(
    "button.button",
    { onclick: () => generate({ text: "/continue" }) },
    "Send anyway",
  );
  return [
    turn.notices.map((text) => h("p.notice", {}, text)),
    turn.status === "canceled" && h("p.notice", {}, "Stopped."),
    turn.error &&
      h(
        "div.problem",
        {},
        icon("alert"),
        h("span", {}, turn.error),
        turn.canForce && isLast && force,
      ),
    turn.changed.length > 0 && changes(turn),
    turn.checks.length + turn.sources.length > 0 &&
      h(
        "ul.chips",
        { "aria-label": "Sources and checks" },
        turn.sources.map(source),
        turn.checks.map(check),
      ),
  ];
}

function source(place) {
  if (!/^https?:\/\//.test(place) || !URL.canParse(place)) {
    return h("li.chip", { title: place }, icon("file"), h("span", {}, place));
  }
  const link = { href: place, title: place, target: "_blank", rel: "noopener noreferrer" };
  return h("li", {}, h("a.chip", link, icon("globe"), h("span", {}, new URL(place).host)));
}

function check(text) {
  const passed = text.endsWith(": passed");
  return h(
    `li.chip.${passed ? "good" : "bad"}`,
    { title: text },
    icon(passed ? "check" : "alert"),
    h("span", {}, text),
  );
}

function changes(turn) {
  const body = h("div");
  const ontoggle = async ({ target }) => {
    if (!target.open) return;
    const { text } = await onTurn("GET", turn.id, "diff");
    fill(body, output(text || "These changes can no longer be shown or undone."));
  };
  const undo = async () => toast((await onTurn("POST", turn.id, "undo")).text);
  const label = `${turn.isUndone ? "Undone:" : "Changed"} ${count(turn.changed.length, "file")}`;
  const summary = h(
    "summary",
    {},
    icon("edit"),
    h("strong", {}, label),
    h("span.subject", {}, turn.changed.join(", ")),
  );
  return h(
    "div.changes",
    {},
    h("details", { ontoggle }, summary, body),
    turn.canUndo && h("button.button", { onclick: undo }, icon("undo"), "Undo"),
  );
}
