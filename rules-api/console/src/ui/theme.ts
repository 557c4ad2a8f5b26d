// Light or dark: the system's choice, until the user makes one.

const KEY = "databus.theme";
const { style } = document.documentElement;

style.colorScheme = localStorage.getItem(KEY) ?? "";

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (style.colorScheme || system) === "dark" ? "light" : "dark";
  style.colorScheme = other === system ? "" : other;
  localStorage.setItem(KEY, style.colorScheme);
}
