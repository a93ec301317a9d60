// Text in which a unified diff, if there is one, is coloured.

import { h } from "./dom.js";

const KINDS = { "+": "added", "-": "removed", "@": "hunk" };

export function output(text) {
  const trimmed = text.trimEnd();
  if (!/^@@ -\d/m.test(trimmed)) return h("pre.output", { tabIndex: 0 }, trimmed);
  const line = (each) => {
    const kind = /^(\+\+\+|---) /.test(each) ? "hunk" : (KINDS[each[0]] ?? "same");
    return h(`span.${kind}`, {}, `${each}\n`);
  };
  return h("pre.output.diff", { tabIndex: 0 }, trimmed.split("\n").map(line));
}
