// A socket that comes back by itself, and hands on the server's messages one after another.

import { attempting } from "../common/popups.js";
import { unpack } from "../common/wire.js";

/** The server sends at least a beat every three seconds. */
const SILENCE_MILLISECONDS = 15_000;
const [REFUSED, RELOAD, TOO_LARGE] = [4400, 4401, 1009];

export class Line {
  /** @type {WebSocket | null} */
  #socket = null;
  #failures = 0;
  #timer = 0;
  #handled = Promise.resolve();

  /**
   * @param {string} route Relative to /api/.
   * @param {object} listener
   * @param {() => void} listener.up
   * @param {(refusal: string) => void} listener.down With a refusal, it does not come back.
   * @param {(message: import("../common/wire.js").Message) => unknown} listener.message
   * @param {AbortSignal} signal
   */
  constructor(route, listener, signal) {
    this.url = new URL(`api/${route}`, location.href);
    this.url.protocol = this.url.protocol.replace("http", "ws");
    this.listener = listener;
    addEventListener("offline", () => this.#socket && this.#retry(), { signal });
    addEventListener("online", () => this.#socket || this.#connect(), { signal });
    signal.addEventListener("abort", () => this.#hangUp());
    this.#connect();
  }

  /** @param {object} message */
  send(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  /** @param {() => unknown} action Runs once all that came before it is done. */
  #inTurn(action) {
    this.#handled = this.#handled.then(attempting(action));
  }

  #connect() {
    const socket = new WebSocket(this.url);
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    socket.onopen = () => this.#inTurn(() => socket === this.#socket && this.listener.up());
    socket.onmessage = ({ data }) => {
      this.#failures = 0;
      this.#after(SILENCE_MILLISECONDS, () => this.#retry());
      this.#inTurn(() => this.listener.message(unpack(data)));
    };
    socket.onclose = ({ code, reason }) => {
      if (code === RELOAD) location.reload();
      else if (code !== REFUSED && code !== TOO_LARGE) this.#retry();
      else {
        this.#hangUp();
        this.#inTurn(() => this.listener.down(reason || "That edit is too large."));
      }
    };
    this.#after(SILENCE_MILLISECONDS, () => this.#retry());
  }

  #retry() {
    this.#hangUp();
    this.#inTurn(() => this.listener.down(""));
    this.#after(Math.min(2000, 100 * 2 ** this.#failures++), () => this.#connect());
    // A browser does not say why a socket was refused, but it does for the page itself.
    if (this.#failures % 3 === 2) {
      fetch(location.href).then(
        ({ status }) => status === 401 && location.reload(),
        () => {},
      );
    }
  }

  #hangUp() {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#socket = null;
  }

  /**
   * @param {number} milliseconds
   * @param {() => void} action Takes the place of the one that was waiting.
   */
  #after(milliseconds, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, milliseconds);
  }
}
