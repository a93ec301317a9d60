// One turn: the prompt, the reply, and what can be done with them.

import { generate, onTurn } from "./actions.js";
import { replyView } from "./blocks.js";
import { confirm } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { count, dotted, duration, whole } from "./format.js";
import { icon, iconButton } from "./icons.js";
import { outcome } from "./outcome.js";
import { copyButton } from "./prose.js";
import { state } from "./state.js";

export function turnView() {
  const [asked, ending, reply] = [h("div.asked"), h("div.ending"), replyView()];
  const element = h("article.turn", {}, asked, reply.element, ending);
  let turn, isLast, drawnPrompt, drawnEnding;

  function draw(latest, last) {
    if (latest === turn && last === isLast) return;
    [turn, isLast] = [latest, last];
    const { blocks, ...facts } = turn;
    const [prompt, rest] = [
      JSON.stringify([turn.prompt, turn.versions]),
      JSON.stringify([facts, last]),
    ];
    if (prompt !== drawnPrompt) showPrompt();
    reply.draw(blocks, turn.status === "running");
    if (rest !== drawnEnding)
      fill(ending, outcome(turn, isLast), turn.status !== "running" && footer(turn));
    [drawnPrompt, drawnEnding] = [prompt, rest];
  }

  function showPrompt() {
    const tools = turn.prompt && [
      copyButton("Copy prompt", () => turn.prompt),
      acting("edit", "Edit", edit),
    ];
    fill(
      asked,
      turn.attachments.length > 0 && h("ul.chips", {}, turn.attachments.map(attachment)),
      turn.prompt && h("div.bubble", { dir: "auto" }, turn.prompt),
      h("div.tools", {}, tools, turn.versions.length > 1 && versions(turn)),
    );
  }

  function edit() {
    const send = () => box.value.trim() && replace(turn, box.value);
    const onkeydown = (event) => {
      if (event.key === "Escape") showPrompt();
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      send();
    };
    const box = h("textarea", {
      value: turn.prompt,
      "aria-label": "Edit message",
      dir: "auto",
      onkeydown,
    });
    const cancel = h("button.button", { onclick: showPrompt }, "Cancel");
    const resend = h("button.button.primary", { onclick: send }, "Resend");
    fill(asked, h("div.editor", {}, box, h("div.buttons", {}, cancel, resend)));
    box.focus();
  }

  return { element, draw, edit };
}

/** A button that is of use only while the chat is idle. */
function acting(symbol, label, act, more) {
  const button = iconButton(symbol, label, act, more);
  button.classList.add("when-idle");
  return button;
}

async function replace(turn, text) {
  const { turns } = state.chat;
  const dropped = turns.slice(turns.findIndex((each) => each.id === turn.id));
  const files = [...new Set(dropped.flatMap((each) => (each.isUndone ? [] : each.changed)))];
  const warning = `The changes to ${files.join(", ")} will stay. To take them back, use Undo first.`;
  if (files.length && !(await confirm("Keep the changes?", warning, "Go on"))) return;
  await generate({ text, replaces: turn.id });
}

function attachment(name) {
  const chip = h("li.chip", { title: name }, icon("file"), h("span", {}, name));
  if (!/\.(png|jpe?g|gif|webp|bmp|tiff?)$/i.test(name)) return chip;
  const src = `/api/chats/${state.chat.id}/picture?${new URLSearchParams({ name })}`;
  const item = h(
    "li",
    {},
    h("img.picture", { src, alt: name, onerror: () => item.replaceWith(chip) }),
  );
  return item;
}

function versions(turn) {
  const at = turn.versions.indexOf(turn.id);
  const step = (symbol, label, id) =>
    acting(symbol, label, () => onTurn("POST", id, "switch"), { disabled: !id });
  return h(
    "span.versions",
    {},
    step("left", "Previous version", turn.versions[at - 1]),
    `${at + 1}/${turn.versions.length}`,
    step("right", "Next version", turn.versions[at + 1]),
  );
}

function footer(turn) {
  const text = turn.blocks
    .flatMap((block) => (block.kind === "text" ? [block.text] : []))
    .join("\n\n");
  const remove = async () => {
    const question = "Delete this message and its reply? The model will no longer see them.";
    if (await confirm("Delete message", question, "Delete")) await onTurn("DELETE", turn.id);
  };
  const { promptTokens = 0, cachedTokens = 0, outputTokens = 0 } = turn.usage ?? {};
  const figures = dotted(
    outputTokens && count(outputTokens, "token"),
    turn.tokensPerSecond && `${turn.tokensPerSecond.toFixed(1)} tokens/s`,
    turn.seconds && duration(turn.seconds),
  );
  return h(
    "div.tools",
    {},
    text && copyButton("Copy reply", () => text),
    turn.prompt && acting("redo", "Regenerate", () => replace(turn, turn.prompt)),
    acting("trash", "Delete message", remove),
    h(
      "span.figures",
      { title: `${whole(promptTokens)} prompt tokens, ${whole(cachedTokens)} of them cached` },
      figures,
    ),
  );
}
