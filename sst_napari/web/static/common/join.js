// Trades the token in a link for a cookie. Without a token, this is the page that refuses entry.

import { emptyState, fill, h } from "./dom.js";
import { messageOf } from "./popups.js";
import "./theme.js";
import { ask } from "./wire.js";

/**
 * @param {string} title
 * @param {string} text
 */
function refuse(title, text) {
  fill(document.body, h("main", { class: "centred" }, emptyState("key-round", title, text)));
}

async function join() {
  const token = location.hash.slice(1);
  if (!token) {
    return refuse(
      "Open your personal link",
      "This study is private. If your link is lost or has stopped working, ask the study's lead " +
        "for a new one.",
    );
  }
  try {
    const { page } = await ask("join", { token });
    sessionStorage.removeItem("started");
    location.replace(page);
  } catch (error) {
    refuse("That link did not work", messageOf(error));
  }
}

addEventListener("hashchange", join);
join();
