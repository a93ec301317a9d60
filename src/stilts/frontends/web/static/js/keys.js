// Shortcuts that work anywhere on the page.

import { tell } from "./actions.js";
import { $ } from "./dom.js";
import { newChat } from "./follow.js";
import { showSidebar } from "./sidebar.js";
import { isBusy } from "./state.js";

function searchChats() {
  showSidebar(true);
  $("#search").focus();
}

function actionFor({ key = "", ctrlKey, metaKey, shiftKey, target }) {
  if (ctrlKey || metaKey)
    return (shiftKey ? { o: newChat } : { k: searchChats })[key.toLowerCase()];
  const isForOthers = target.matches("input, .editor *") || $(".menu");
  return key === "Escape" && isBusy() && !isForOthers && (() => tell("stop"));
}

export function startKeys() {
  addEventListener("keydown", (event) => {
    const action = !event.isComposing && !$("dialog") && actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
