// The one place where HTML enters the page. The server has rendered and sanitised it.

import { $, arrange, h } from "./dom.js";
import { icon, iconButton } from "./icons.js";

const COPIED_MS = 1500;
const sources = new WeakMap();

/** Paragraphs that are as they were stay, so that a selection outlasts the stream. */
export function setProse(element, html) {
  const nodes = [...h("template", { innerHTML: html }).content.children].map((node, index) => {
    const [present, source] = [element.children[index], node.outerHTML];
    if (present && sources.get(present) === source) return present;
    sources.set(node, source);
    return node;
  });
  const fresh = nodes.filter((node) => node.parentNode !== element);
  arrange(element, nodes);
  fresh.forEach(finish);
}

export function copyButton(label, text) {
  const button = iconButton("copy", label, async () => {
    await navigator.clipboard.writeText(text());
    button.replaceChildren(icon("check"));
    setTimeout(() => button.replaceChildren(icon("copy")), COPIED_MS);
  });
  return button;
}

function finish(node) {
  for (const each of node.querySelectorAll("[data-style]")) each.style.cssText = each.dataset.style;
  for (const bar of node.querySelectorAll(".code-bar")) {
    bar.append(copyButton("Copy code", () => $("code", bar.parentNode).textContent));
  }
}
