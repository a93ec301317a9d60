// The bar above the chat: model, mode and menu.

import { changeOptions } from "./actions.js";
import { chatMenu } from "./chat-menu.js";
import { $, fill, h, setText } from "./dom.js";
import { capital, modelName } from "./format.js";
import { icon } from "./icons.js";
import { pickModel } from "./models.js";
import { modelEntry, state, watch } from "./state.js";

export function startHeader() {
  const [name, place] = [h("span.name"), h("span.badge.warn")];
  const modes = [...$("#mode").children];
  fill($("#model"), name, place, icon("chevron")).onclick = pickModel;
  $("#chat-menu").onclick = (event) => chatMenu(event.currentTarget, state.chat);
  for (const button of modes) button.onclick = () => changeOptions(() => ({ mode: button.value }));

  watch(["chat", "models"], ({ chat }) => {
    const location = modelEntry()?.location ?? "local";
    setText(name, modelName(chat.model) || "Choose a model");
    setText(place, capital(location));
    place.hidden = location === "local";
    for (const button of modes) button.ariaPressed = button.value === chat.options.mode;
    $("#chat-menu").disabled = !chat.turns.length;
    document.title = chat.title ? `${chat.title} · Stilts` : "Stilts";
  });
}
