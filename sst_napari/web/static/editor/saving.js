// The badge that always says whether the work is saved.

import { counted, fill, h, icon } from "../common/dom.js";
import { notify } from "../common/popups.js";

const OFFLINE =
  "Keep working. This browser keeps your edits, and sends them when the server is back.";

/** @param {import("./session.js").Session} session */
export function saveBadge(session) {
  const element = h("span", { role: "status", class: "row" });
  const show = () => {
    const [tone, symbol, text, tip] = stateOf(session);
    if (element.textContent === text) return;
    if (tone === "bad") notify(tip, "bad");
    fill(
      element,
      h("span", { class: `badge ${tone}`, "data-tip": tip || null }, icon(symbol), text),
    );
  };
  session.on("status", show);
  show();
  return element;
}

/** @param {import("./session.js").Session} session */
function stateOf({ opened, isOnline, saveProblem, outbox }) {
  const waiting = outbox.entries.length;
  if (!opened) return ["", "loader-circle", "Connecting", ""];
  if (!isOnline) {
    const text = waiting ? `Offline, ${counted(waiting, "edit")} to send` : "Offline";
    return ["warn", "cloud-off", text, OFFLINE];
  }
  if (saveProblem)
    return ["bad", "triangle-alert", "Not saved", `${saveProblem} It is tried again.`];
  if (waiting) return ["", "cloud-upload", "Saving…", ""];
  return ["good", "cloud-check", "Saved", "All your edits are on the server's disk."];
}
