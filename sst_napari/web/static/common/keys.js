// Keys are written as the table of tools has them: "Q", "Shift-W", "Control-Shift-Z".

const IS_APPLE = /Mac|iPad|iPhone/.test(navigator.userAgent);
/** @type {Record<string, string>} */
const SHOWN = { Control: IS_APPLE ? "⌘" : "Ctrl", Right: "→", Left: "←", Escape: "Esc" };

/** @param {string} key */
export function showKey(key) {
  return key
    .split(/-(?=.)/)
    .map((part) => SHOWN[part] ?? part)
    .join("+");
}

/** @param {KeyboardEvent} event */
function keyOf(event) {
  const name = event.key === " " ? "Space" : event.key.replace("Arrow", "");
  const isSymbol = /^[^a-z]$/i.test(name); // On some keyboards a digit or a sign needs Shift.
  return [
    (event.ctrlKey || event.metaKey) && "Control",
    event.altKey && !isSymbol && "Alt",
    event.shiftKey && !isSymbol && "Shift",
    name.length === 1 ? name.toUpperCase() : name,
  ]
    .filter(Boolean)
    .join("-");
}

/** @param {KeyboardEvent} event Whether it is meant for a text field or a dialog. */
export function isTyping(event) {
  const fields = "textarea, select, input:not([type=range], [type=checkbox]), dialog";
  return event.target instanceof Element && event.target.closest(fields) !== null;
}

/**
 * Run an action for each key, until the signal is aborted.
 * @param {Record<string, (event: KeyboardEvent) => unknown>} actions
 * @param {AbortSignal} signal
 * @param {HTMLElement} [owner] The keys rest while it is hidden.
 */
export function bindKeys(actions, signal, owner) {
  /** @param {KeyboardEvent} event */
  const run = (event) => {
    const key = keyOf(event);
    if (!actions[key] || isTyping(event) || owner?.hidden) return;
    // A button or a slider that has the focus keeps its own keys.
    if (/^(Left|Right|Up|Down)$/.test(key) && event.target instanceof HTMLInputElement) return;
    if (key === "Enter" && document.activeElement?.matches("button:focus-visible")) return;
    if (key !== "Escape") event.preventDefault(); // Escape also closes what floats.
    actions[key](event);
  };
  addEventListener("keydown", run, { signal });
}
