// Cards for what waits on the user: approvals, questions and consent to a cloud model.

import { tell } from "./actions.js";
import { output } from "./diff.js";
import { h } from "./dom.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";

const SCOPES = { once: "Allow", session: "Allow for this session", always: "Always allow" };
const CARDS = {
  approval_requested: approval,
  question_asked: question,
  consent_requested: consent,
};

export const keyOf = (event) => event.approvalId ?? event.questionId ?? event.consentId;

export function requestCard(event) {
  const decide = (decision) => tell(`tools/${keyOf(event)}`, decision);
  const [title, ...content] = CARDS[event.type](event, decide);
  const heading = h("h2", {}, icon(event.questionId ? "alert" : "shield"), title);
  return h("section.request", { "aria-label": title }, heading, content);
}

const button = (label, onclick, isMain) =>
  h(isMain ? "button.button.primary" : "button.button", { onclick }, label);

function line(placeholder, submit) {
  const onkeydown = (event) =>
    event.key === "Enter" && !event.isComposing && input.value.trim() && submit();
  const input = h("input", { placeholder, "aria-label": placeholder, onkeydown });
  return input;
}

function approval(event, decide) {
  const { name, arguments: given } = event.toolCalls[0].function;
  const deny = () => decide({ allow: false, text: instead.value });
  const instead = line("Or say what to do instead", deny);
  const allow = (scope) =>
    button(SCOPES[scope], () => decide({ allow: true, scope }), scope === "once");
  return [
    `Allow ${name}${event.agent && ` for ${event.agent}`}?`,
    h("p", {}, h("strong", {}, event.intent), h("small", {}, `${event.reason} ${event.review}`)),
    output(event.preview || JSON.stringify(given, null, 2)),
    h("div.buttons", {}, instead, button("Deny", deny), event.scopes.toReversed().map(allow)),
  ];
}

function question(event, decide) {
  const choice = (text) => button(event.confirms ? capital(text) : text, () => decide({ text }));
  const choices =
    event.options.length > 0 && h("div.buttons.choices", {}, event.options.map(choice));
  if (event.confirms) return ["Are you sure?", h("p", {}, event.content), choices];
  const send = () => decide({ text: answer.value });
  const answer = line("Your answer", send);
  return [
    "The model asks",
    h("p", {}, event.content),
    choices,
    h(
      "div.buttons",
      {},
      answer,
      button("Skip", () => decide({})),
      button("Answer", send, true),
    ),
  ];
}

function consent(event, decide) {
  const warning = `This chat would be sent to ${event.destination}, with every file and output that the model reads.`;
  return [
    `Use the cloud model ${event.name}?`,
    h("p", {}, warning),
    h(
      "div.buttons",
      {},
      button("Deny", () => decide({})),
      button("Allow for this chat", () => decide({ allow: true }), true),
    ),
  ];
}
