// Light or dark: the system's choice, until the user makes their own.

import { button, fill, icon } from "./dom.js";

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";

function isDark() {
  const own = root.style.colorScheme;
  return own ? own === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

export function themeButton() {
  const symbol = () => (isDark() ? "sun" : "moon");
  const toggle = () => {
    root.style.colorScheme = isDark() ? "light" : "dark";
    localStorage.setItem("theme", root.style.colorScheme);
    fill(own, icon(symbol()));
    dispatchEvent(new Event("themechange"));
  };
  const own = button("Light or dark", toggle, { icon: symbol(), bare: true, kind: "quiet" });
  return own;
}
