// Keeping up with a slider or a server without falling behind.

/**
 * Wrap slow work, so that calls that come while it runs lead to one more run, a frame later.
 * @param {() => unknown} work
 */
export function latestOnly(work) {
  let [isBusy, isBehind] = [false, false];
  return async () => {
    isBehind = true;
    while (isBehind && !isBusy) {
      [isBusy, isBehind] = [true, false];
      try {
        await Promise.all([work(), new Promise(requestAnimationFrame)]);
      } finally {
        isBusy = false;
      }
    }
  };
}

/**
 * Do something again and again while the page is in view, with a pause after each time.
 * @param {() => Promise<unknown>} work A failure is passed over, and tried again next time.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 */
export async function keepDoing(work, milliseconds, signal) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    if (signal.aborted) return;
    if (!document.hidden) await work().catch(() => {});
  }
}
