// Dialogs, menus and the toast.

import { $, h } from "./dom.js";
import { icon, iconButton } from "./icons.js";

const TOAST_MS = 7000;
let toastTimer;

export function toast(text, { failed = false } = {}) {
  const element = $("#toast");
  element.textContent = text;
  element.classList.toggle("failed", failed);
  element.hidePopover(); // Shown anew, it comes above any dialog.
  element.showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.hidePopover(), failed ? TOAST_MS : TOAST_MS / 2);
}

export function dialog(title, kind, ...content) {
  const close = () => element.close();
  const element = h(
    `dialog.${kind}`,
    {
      "aria-label": title,
      onclose: () => element.remove(),
      onmousedown: (event) => event.target === element && close(),
    },
    h("div.head", {}, h("h2", {}, title), iconButton("close", "Close", close)),
    h("div.body", {}, content),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/** Resolves to whether the user agreed. Cancel has the focus, so a stray Enter agrees to nothing. */
export const confirm = (title, question, verb) => form(title, verb, h("p", {}, question));

/** Resolves to the text, or to null. */
export async function askText(title, value, maxLength) {
  const input = h("input", { value, maxLength, autofocus: true, "aria-label": title });
  queueMicrotask(() => input.select());
  return (await form(title, "Save", input)) ? input.value.trim() : null;
}

function form(title, verb, content) {
  return new Promise((resolve) => {
    const onsubmit = (event) => {
      event.preventDefault();
      element.close("yes");
    };
    const cancel = { type: "button", autofocus: true, onclick: () => element.close() };
    const buttons = [h("button.button", cancel, "Cancel"), h("button.button.primary", {}, verb)];
    const element = dialog(
      title,
      "small",
      h("form", { onsubmit }, content, h("div.buttons", {}, buttons)),
    );
    element.addEventListener("close", () => resolve(element.returnValue === "yes"));
  });
}

/** Items are { label, act, icon?, checked?, detail? }. */
export function menu(anchor, items) {
  const buttons = items.map((item) => {
    const onclick = () => {
      element.hidePopover();
      item.act();
    };
    const label = h("span", {}, item.label, item.detail && h("small", {}, item.detail));
    const parts = [item.icon && icon(item.icon), label, item.checked && icon("check")];
    return h("button.row", { role: "menuitem", onclick }, parts);
  });
  const onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    buttons.at((buttons.indexOf(event.target) + step) % buttons.length).focus();
  };
  const ontoggle = (event) => event.newState === "closed" && element.remove();
  const element = h("div.menu", { role: "menu", popover: "auto", onkeydown, ontoggle }, buttons);
  document.body.append(element);
  element.showPopover();
  place(element, anchor.getBoundingClientRect());
  buttons[0].focus();
}

function place(element, beside) {
  const { offsetWidth: width, offsetHeight: height } = element;
  const fitsBelow = beside.bottom + height + 12 < innerHeight;
  element.style.top = `${Math.max(8, fitsBelow ? beside.bottom + 4 : beside.top - height - 4)}px`;
  element.style.left = `${Math.max(8, Math.min(beside.left, innerWidth - width - 8))}px`;
}
