// Files that are dropped, pasted or picked, until they are sent.

import { withChat } from "./actions.js";
import { call } from "./api.js";
import { toast } from "./dialogs.js";
import { $, fill, h } from "./dom.js";
import { bytes, compact, dotted } from "./format.js";
import { icon, iconButton } from "./icons.js";
import { modelEntry, state, update, watch } from "./state.js";

export function startAttachments() {
  $("#attach").onclick = () => $("#files").click();
  $("#files").onchange = ({ target }) => {
    [...target.files].forEach(attach);
    target.value = "";
  };
  $("#prompt").onpaste = (event) => {
    // A spreadsheet's cells are copied both as text and as a picture of them.
    const isText = ["text/html", "text/plain"].every((type) =>
      event.clipboardData.types.includes(type),
    );
    if (!isText) take(event, event.clipboardData);
  };
  addEventListener("drop", (event) => take(event, event.dataTransfer));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("#composer").classList.add("dropping");
  });
  for (const name of ["drop", "dragleave"])
    addEventListener(name, () => $("#composer").classList.remove("dropping"));
  watch(["visit"], () => update({ pending: [] }));
  watch(["pending", "models"], ({ pending }) => fill($("#pending"), pending.map(chip)));
}

function take(event, { files }) {
  if (files.length) event.preventDefault();
  [...files].forEach(attach);
}

async function attach(file) {
  const limit = state.settings.maxUploadBytes;
  if (file.size > limit)
    return toast(`${file.name} is over the limit of ${bytes(limit)}.`, { failed: true });
  const item = { name: file.name, isPicture: file.type.startsWith("image/") };
  update({ pending: [...state.pending, item] });
  try {
    const query = { name: file.name, chatId: await withChat((id) => id) };
    Object.assign(item, await call("POST", "/extract", file, { query }));
    update({ pending: state.pending });
  } catch (error) {
    drop(item);
    throw error;
  }
}

const drop = (item) => update({ pending: state.pending.filter((each) => each !== item) });

function chip(item) {
  const warning = item.id && warningFor(item);
  const cost = item.tokens ? `≈ ${compact(item.tokens)} tokens` : "Read when you send";
  return h(
    warning ? "li.upload.warn" : "li.upload",
    { title: item.notes?.join("\n") ?? "" },
    item.id ? icon("file") : h("span.spinner"),
    h(
      "span",
      {},
      h("strong", {}, item.name),
      h("small", {}, item.id ? dotted(cost, warning) : "Reading"),
    ),
    iconButton("close", `Remove ${item.name}`, () => drop(item)),
  );
}

function warningFor({ tokens, fitsWhole, isPicture }) {
  if (tokens && !fitsWhole) return "Will not fit whole: each prompt gets the parts that match";
  const { server = "openai", capabilities } = modelEntry() ?? {};
  const isBlind = server !== "openai" && !capabilities.includes("vision"); // That API does not say.
  return isPicture && isBlind && "This model cannot see it, and gets only its text";
}
