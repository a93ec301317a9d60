// What the run is doing, and how fast.

import { $, setText } from "./dom.js";
import { count, dotted, duration } from "./format.js";
import { watch } from "./state.js";

export function startReadout() {
  const [, phase, figures] = $("#readout").children;
  watch(["chat"], ({ chat: { readout } }) => {
    $("#readout").hidden = !readout;
    if (!readout) return;
    const { done, total, tokens, tokensPerSecond, seconds } = readout;
    setText(phase, readout.phase);
    setText(
      figures,
      dotted(
        total && `${Math.floor((done / total) * 100)}%`,
        tokens && `≈ ${count(tokens, "token")}`,
        tokensPerSecond && `${tokensPerSecond.toFixed(1)} tokens/s`,
        seconds && duration(seconds),
      ),
    );
  });
}
