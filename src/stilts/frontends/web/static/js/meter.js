// How full the model's window is, and would be with the next prompt.

import { $, setText } from "./dom.js";
import { whole } from "./format.js";
import { modelEntry, setting, watch } from "./state.js";

const WARNING = 0.8;
const BYTES_PER_TOKEN = 3;
const encoder = new TextEncoder();

export const startMeter = () => watch(["chat", "typed", "pending", "models"], draw);

function draw({ chat: { context }, typed, pending }) {
  const size = Math.min(
    ...[context.size, modelEntry()?.contextWindow, setting("context_window")].filter(Boolean),
  );
  const attached = pending.reduce((sum, item) => sum + (item.fitsWhole ? item.tokens : 0), 0);
  const next = context.used + attached + Math.ceil(encoder.encode(typed).length / BYTES_PER_TOKEN);
  const isCount = context.counted && next === context.used;
  const level = next > size ? "bad" : next >= size * WARNING ? "warn" : "";

  const meter = $("#meter");
  meter.className = level;
  meter.style.setProperty("--full", `${Math.min(100, (next / size) * 100)}%`);
  meter.title = `${whole(next)} of ${whole(size)} tokens of context, ${isCount ? "counted by the model's server" : "estimated"}`;
  setText(meter.lastChild, `${isCount || !next ? "" : "≈ "}${whole(next)} / ${whole(size)}`);

  const warnings = {
    warn: `The context is ${Math.floor((next / size) * 100)}% full. Earlier messages will be shortened to make room.`,
    bad: `The next prompt would not fit: about ${whole(next)} tokens, of ${whole(size)}. Send less, or use /compact.`,
  };
  Object.assign($("#pressure"), { className: level, hidden: !level });
  setText($("#pressure"), warnings[level] ?? "");
}
