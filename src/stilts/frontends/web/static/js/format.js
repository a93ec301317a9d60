// Numbers and names as people read them.

const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const compact = (number) => short.format(number);
export const whole = (number) => Math.round(number).toLocaleString("en");
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const bytes = (size) =>
  size < 1e9 ? `${whole(size / 1e6)} MB` : `${(size / 1e9).toFixed(1)} GB`;
export const baseName = (path) => path.split(/[/\\]/).findLast(Boolean) ?? path;
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

export function duration(seconds) {
  const rounded = Math.round(seconds);
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  return rounded < 60 ? `${rounded} s` : `${Math.floor(rounded / 60)} min ${rounded % 60} s`;
}

export const modelName = (reference) =>
  baseName(reference.replace(/^(hf|ollama|llama|openai):(?=.)/, ""));
