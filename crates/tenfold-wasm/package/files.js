// Gets the bytes of a model or of the module, in a browser or in Node.js.

// Not an import, which a bundler would try to resolve for the browser.
const fs = globalThis.process?.getBuiltinModule?.("node:fs/promises");

/** `source` is a URL, a path in Node.js, a Blob, an ArrayBuffer or a view of one. */
export async function bytesOf(source) {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (typeof source === "string" || source instanceof URL) return load(source);
  if (typeof source?.arrayBuffer === "function") return new Uint8Array(await source.arrayBuffer());
  if (typeof source?.byteLength === "number") return new Uint8Array(source);
  throw new TypeError("expected a URL, a path, a Blob, an ArrayBuffer or a Uint8Array");
}

async function load(location) {
  const text = String(location);
  if (fs && !/^(https?|blob|data):/i.test(text)) return fs.readFile(text.startsWith("file:") ? new URL(text) : text);
  const response = await fetch(location).catch((cause) => {
    throw new Error(`cannot fetch ${text}: ${cause.message}`, { cause });
  });
  if (!response.ok) throw new Error(`cannot fetch ${text}: the server answered ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}
