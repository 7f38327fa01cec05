// The server's messages, as wire.py writes them, and requests to its routes.

/** @typedef {Record<string, any> & {parts: Record<string, Uint8Array<ArrayBuffer>>}} Message */

/**
 * @param {ArrayBuffer} buffer
 * @returns {Message}
 */
export function unpack(buffer) {
  let start = 4 + new DataView(buffer).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(buffer.slice(4, start)));
  /** @type {Message["parts"]} */
  const parts = {};
  for (const [name, size] of Object.entries(header.parts ?? {})) {
    parts[name] = new Uint8Array(buffer, start, size);
    start += size;
  }
  return { ...header, parts };
}

/**
 * Undo `deflate`, for numbers of so many bytes.
 * @param {Uint8Array<ArrayBuffer>} part
 * @param {number} size
 */
export async function inflate(part, size = 4) {
  const stream = new DecompressionStream("deflate");
  const writer = stream.writable.getWriter();
  writer.write(part);
  writer.close();
  const planes = new Uint8Array(await new Response(stream.readable).arrayBuffer());
  const bytes = new Uint8Array(planes.length);
  for (let byte = 0, read = 0; byte < size; byte++) {
    for (let place = byte; place < bytes.length; place += size) bytes[place] = planes[read++];
  }
  return bytes.buffer;
}

/** @param {Uint8Array<ArrayBuffer>} part */
export async function integers(part) {
  return new Int32Array(await inflate(part));
}

/** @param {Uint8Array<ArrayBuffer>} part */
export async function floats(part) {
  return new Float32Array(await inflate(part));
}

/**
 * Write runs, as `integers` gives them, into labels. Returns the labels.
 * @param {Int32Array} labels
 * @param {number} width
 * @param {Int32Array} runs
 */
export function putRuns(labels, width, runs) {
  const count = runs.length / 4;
  const run = [0, 0, 0, 0];
  for (let index = 0; index < count; index++) {
    for (let column = 0; column < 4; column++) {
      const coded = runs[column * count + index];
      run[column] += (coded >>> 1) ^ -(coded & 1);
    }
    labels.fill(run[3], run[0] * width + run[1], run[0] * width + run[2]);
  }
  return labels;
}

/**
 * Read whole labels. The rows of a volume count on through its planes.
 * @param {Uint8Array<ArrayBuffer>} part
 * @param {number[]} shape
 */
export async function wholeLabels(part, [height, width]) {
  return putRuns(new Int32Array(height * width), width, await integers(part));
}

/**
 * Ask a route. A body makes it a POST, or a PUT if it is a file. A refusal throws its reason.
 * @param {string} route Relative to /api/.
 * @param {object} [body]
 * @returns {Promise<any>} JSON, or a `Message`.
 */
export async function ask(route, body) {
  const headers = { "Content-Type": "application/json" };
  const json = body && { method: "POST", headers, body: JSON.stringify(body) };
  const options = body instanceof Blob ? { method: "PUT", body } : json;
  const response = await fetch(`api/${route}`, options).catch(() => {
    throw new Error("The server does not answer; check that it runs, and your connection.");
  });
  if (response.status === 429) {
    await new Promise((resolve) => setTimeout(resolve, 2000));
    return ask(route, body);
  }
  if (response.status === 401 && route !== "join") location.reload();
  if (!response.ok) throw await refusal(response);
  return isJson(response) ? response.json() : unpack(await response.arrayBuffer());
}

/** @param {Response} response */
function isJson(response) {
  return response.headers.get("Content-Type")?.includes("json");
}

/** @param {Response} response Make the error that tells why a request was refused. */
export async function refusal(response) {
  if (response.status === 413) return new Error("That is more than the server takes at once.");
  return new Error(
    isJson(response) ? (await response.json()).detail : `The server failed (${response.status}).`,
  );
}

/**
 * Add a query to a route.
 * @param {string} route
 * @param {Record<string, string>} values
 */
export function query(route, values) {
  return `${route}?${new URLSearchParams(values)}`;
}
