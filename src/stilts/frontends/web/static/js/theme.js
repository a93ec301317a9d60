// Light, dark, or whichever the system uses.

export const theme = () => localStorage.getItem("theme") ?? "system";

export function setTheme(name) {
  localStorage.setItem("theme", name);
  document.documentElement.dataset.theme = name;
}

document.documentElement.dataset.theme = theme();
