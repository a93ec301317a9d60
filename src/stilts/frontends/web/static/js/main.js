// Starting the page.

import { Declined, get } from "./api.js";
import { startAttachments } from "./attachments.js";
import { startComposer } from "./composer.js";
import { showControls, startControls } from "./controls.js";
import { toast } from "./dialogs.js";
import { $, fill, h } from "./dom.js";
import { startFollowing } from "./follow.js";
import { startHeader } from "./header.js";
import { drawIcons } from "./icons.js";
import { startKeys } from "./keys.js";
import { startMeter } from "./meter.js";
import { loadModels } from "./models.js";
import { startPills } from "./pills.js";
import { startReadout } from "./readout.js";
import { openSettings } from "./settings.js";
import { showSidebar, startSidebar } from "./sidebar.js";
import { update } from "./state.js";
import { startTranscript } from "./transcript.js";

// Whatever the user asks for and does not get is explained here.
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Declined)) toast(event.reason.message, { failed: true });
  if (event.reason instanceof Declined || "status" in event.reason) event.preventDefault();
});

function start(settings) {
  drawIcons();
  update({ settings });
  startFollowing();
  startSidebar();
  startHeader();
  startTranscript();
  startAttachments();
  startComposer();
  startPills();
  startMeter();
  startReadout();
  startControls();
  startKeys();
  $("#open-settings").onclick = openSettings;
  $("#scrim").onclick = () => [showSidebar, showControls].forEach((show) => show(false));
  loadModels();
}

function explain({ status, message }) {
  const why =
    status === 401 ? "Open the link that `stilts web` printed in your terminal." : message;
  const logo = h("img", { src: "/static/icon.svg", alt: "", width: 52, height: 52 });
  const title = status === 401 ? "This page needs its token" : "Stilts cannot start";
  fill(document.body, h("section", { id: "welcome" }, logo, h("h1", {}, title), h("p", {}, why)));
}

get("/settings").then(start, explain);
