// Line drawings on a 24-unit grid.

import { h } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  alert: `${ring(12, 12, 9)}M12 7.5v5.5M12 16.4v.1`,
  bulb: "M9.5 21h5M9 17.5v-2.3a6.5 6.5 0 1 1 6 0v2.3z",
  check: "m5 12.5 4.5 4.5L19 7",
  chevron: "m7 10 5 5 5-5",
  close: "m6 6 12 12M18 6 6 18",
  compose:
    "M11 4H7a3 3 0 0 0-3 3v10a3 3 0 0 0 3 3h10a3 3 0 0 0 3-3v-4M10 14l.7-3.5L18 3.2 20.8 6l-7.3 7.3z",
  copy: "M10 9h9a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1h-9a1 1 0 0 1-1-1v-9a1 1 0 0 1 1-1M5.5 15H5a1 1 0 0 1-1-1V5a1 1 0 0 1 1-1h9a1 1 0 0 1 1 1v.5",
  down: "M12 5v14m-6-6 6 6 6-6",
  download: "M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 20h14",
  edit: "m4 20 1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  file: "M14 3H7a1.5 1.5 0 0 0-1.5 1.5v15A1.5 1.5 0 0 0 7 21h10a1.5 1.5 0 0 0 1.5-1.5v-12zv4.5h4.5",
  folder: "M3 7a2 2 0 0 1 2-2h4l2.5 2.5H19a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2z",
  gear: `${ring(12, 12, 3)}M12 2.5l8.2 4.75v9.5L12 21.5l-8.2-4.75v-9.5z`,
  globe: `${ring(12, 12, 9)}M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18`,
  left: "m14 7-5 5 5 5",
  more: `${ring(5, 12, 0.7)}${ring(12, 12, 0.7)}${ring(19, 12, 0.7)}`,
  pin: "M8 4h8M9.5 4v6L6 14.5h12L14.5 10V4M12 14.5V21",
  plus: "M12 5v14M5 12h14",
  redo: "M19.5 13A7.6 7.6 0 1 1 18 7.4L19.5 9m0-4.5V9H15",
  right: "m10 7 5 5-5 5",
  search: `${ring(11, 11, 6.5)}m11.3 4.8L20 20`,
  shield: "M12 3 4.5 6v6c0 4 3 7.5 7.5 9 4.5-1.5 7.5-5 7.5-9V6z",
  sidebar:
    "M6 4.5h12a2.5 2.5 0 0 1 2.5 2.5v10a2.5 2.5 0 0 1-2.5 2.5H6A2.5 2.5 0 0 1 3.5 17V7A2.5 2.5 0 0 1 6 4.5m3.5 0v15",
  sliders: `M4 8h8m5 0h3M4 16h3m5 0h8${ring(14.5, 8, 2.5)}${ring(9.5, 16, 2.5)}`,
  stop: "M8 8h8v8H8z",
  terminal: "m5 7 5 5-5 5m8 0h6",
  trash: "M4.5 7h15M9.5 7V4h5v3m-8 0 1 13h9l1-13",
  undo: "M8.5 5 4 9.5 8.5 14M4 9.5h11a5 5 0 0 1 0 10h-4",
  up: "M12 19V5m-6 6 6-6 6 6",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  path.setAttribute("d", PATHS[name]);
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.append(path);
  return svg;
}

export const iconButton = (name, label, onclick, more = {}) =>
  h(
    "button.icon",
    { type: "button", title: label, "aria-label": label, onclick, ...more },
    icon(name),
  );

export function drawIcons() {
  for (const element of document.querySelectorAll("[data-icon]")) {
    element.prepend(icon(element.dataset.icon));
    element.title ||= element.ariaLabel ?? "";
  }
}
