// The slash commands that match what has been typed.

import { $, fill, h } from "./dom.js";
import { state, watch } from "./state.js";

const nameOf = (usage) => usage.split(" ")[0];

function matching() {
  const typed = /^\/[\w-]*$/.exec(state.typed)?.[0].toLowerCase();
  return Object.entries(state.settings.commands).filter(
    ([usage]) => typed && nameOf(usage).startsWith(typed),
  );
}

export function startHints(setPrompt) {
  const complete = (usage) => setPrompt(`${nameOf(usage)} `);
  const row = ([usage, summary]) =>
    h(
      "button.row",
      { onclick: () => complete(usage) },
      h("code", {}, usage),
      h("span.subject", {}, summary),
    );
  watch(["typed"], () => {
    $("#hints").hidden = !matching().length;
    fill($("#hints"), matching().map(row));
  });
  $("#prompt").addEventListener("keydown", (event) => {
    const [first] = matching();
    if (event.key !== "Tab" || event.shiftKey || !first) return;
    event.preventDefault();
    complete(first[0]);
  });
}
