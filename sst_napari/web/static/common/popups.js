// What floats above a page: notices, dialogs, popovers and tooltips.

import { button, fill, h, icon } from "./dom.js";
import { showKey } from "./keys.js";

/** @import { Child } from "./dom.js" */

const notices = h("div", { class: "notices", role: "status", popover: "manual" });

/**
 * Show a line of text for a while.
 * @param {string} text
 * @param {"info" | "good" | "bad"} [kind]
 */
export function notify(text, kind = "info") {
  const symbol = { info: "info", good: "circle-check", bad: "triangle-alert" }[kind];
  const notice = h("div", { class: `notice ${kind}` }, icon(symbol), h("span", {}, text));
  const others = [...notices.children].filter((other) => other.textContent !== text);
  document.body.append(fill(notices, others.slice(-2), notice));
  notices.showPopover();
  setTimeout(() => notice.remove(), 2500 + 45 * text.length);
}

/**
 * Wrap an action, so that its failure is shown.
 * @template {unknown[]} Arguments
 * @param {(...values: Arguments) => unknown} action
 */
export function attempting(action) {
  return async (/** @type {Arguments} */ ...values) => {
    try {
      await action(...values);
    } catch (error) {
      notify(messageOf(error), "bad");
    }
  };
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Open a dialog. If `run` fails, the dialog stays and says why.
 * @param {string} title
 * @param {Child[]} content
 * @param {{label: string, run: () => unknown, kind?: string}} [action]
 */
export function dialog(title, content, action) {
  const problem = h("p", { class: "problem", role: "alert" });
  const go = h("button", { class: `button ${action?.kind ?? "primary"}` }, action?.label);
  /** @param {SubmitEvent} event */
  const submit = async (event) => {
    event.preventDefault();
    go.disabled = true;
    try {
      await action?.run();
      box.close();
    } catch (error) {
      problem.textContent = messageOf(error);
    }
    go.disabled = false;
  };
  const leave = button(action ? "Cancel" : "Close", () => box.close());
  const footer = h("footer", {}, leave, action && go);
  const form = h("form", { onsubmit: submit }, h("h2", {}, title), content, problem, footer);
  const box = h("dialog", { "aria-label": title, onclose: () => box.remove() }, form);
  document.body.append(box);
  box.showModal();
  return box;
}

/**
 * Make a button open a panel, which is built afresh each time.
 * @param {HTMLButtonElement} opener
 * @param {() => Child[]} build
 */
export function popover(opener, build) {
  const panel = h("div", { class: "popover", popover: "auto" });
  opener.popoverTargetElement = panel;
  panel.addEventListener("beforetoggle", (event) => {
    if (event.newState !== "open") return;
    const box = opener.getBoundingClientRect();
    const opensUp = box.top > innerHeight / 2;
    const top = opensUp ? "auto" : `${box.bottom + 10}px`;
    const bottom = opensUp ? `${innerHeight - box.top + 10}px` : "auto";
    const opensRight = box.left < innerWidth / 3;
    const [left, right] = opensRight
      ? [`${box.left}px`, "auto"]
      : ["auto", `${innerWidth - box.right}px`];
    fill(panel, build()).style.inset = `${top} ${right} ${bottom} ${left}`;
  });
  return [opener, panel];
}

/** Show the `data-title`, `data-key` and `data-tip` of whatever a mouse or a pen rests on. */
export function startTooltips() {
  const tooltip = h("div", { class: "tooltip", popover: "manual", "aria-hidden": true });
  let timer = 0;
  /** @param {HTMLElement | SVGElement} owner */
  const show = (owner) => {
    const { title, key, tip } = owner.dataset;
    const heading = title && h("b", {}, title, key && h("kbd", {}, showKey(key)));
    document.body.append(fill(tooltip, heading, tip));
    tooltip.showPopover();
    const box = owner.getBoundingClientRect();
    const { width, height } = tooltip.getBoundingClientRect();
    const strip = owner.closest(".strip")?.getBoundingClientRect();
    const below = box.bottom + height + 16 < innerHeight ? box.bottom + 8 : box.top - height - 8;
    const left = strip ? strip.right + 8 : box.left + (box.width - width) / 2;
    tooltip.style.left = `${Math.max(8, Math.min(left, innerWidth - width - 8))}px`;
    tooltip.style.top = `${strip ? Math.min(box.top, innerHeight - height - 8) : below}px`;
  };
  const hide = () => {
    clearTimeout(timer);
    tooltip.remove();
  };
  addEventListener("pointerover", ({ target, pointerType }) => {
    hide();
    const owner = target instanceof Element && target.closest("[data-tip], [data-title]");
    if (pointerType !== "touch" && (owner instanceof HTMLElement || owner instanceof SVGElement)) {
      timer = setTimeout(() => owner.isConnected && show(owner), 350);
    }
  });
  addEventListener("pointerdown", hide);
}
