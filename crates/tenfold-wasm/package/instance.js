// One instance of the WebAssembly module. The crate's `border.rs` is the other side.

import { env } from "./env.js";
import { bytesOf } from "./files.js";

let compiled;

function source() {
  const { wasmBinary, wasmPaths } = env.wasm;
  const chosen = typeof wasmPaths === "string" ? `${wasmPaths}tenfold.wasm` : wasmPaths?.wasm;
  return wasmBinary ?? chosen ?? new URL("tenfold.wasm", import.meta.url);
}

async function compile() {
  const module = await WebAssembly.compile(await bytesOf(source()));
  if (WebAssembly.Module.exports(module).some(({ name }) => name === "tenfold_start")) return module;
  throw new Error("env.wasm names a module that is not tenfold.wasm");
}

export class Instance {
  #exports;
  #reply;
  #fault;

  static async start() {
    compiled ??= compile().catch((error) => {
      compiled = undefined;
      throw error;
    });
    const instance = new Instance();
    const host = {
      milliseconds: () => performance.timeOrigin + performance.now(),
      reply: (address, length) => (instance.#reply = new TextDecoder().decode(instance.bytes(address, length))),
    };
    instance.#exports = (await WebAssembly.instantiate(await compiled, { host })).exports;
    instance.#exports.tenfold_start();
    return instance;
  }

  /** A view of its memory, which holds until the next request. An address past 2 GiB arrives with a sign. */
  bytes(address, length) {
    return new Uint8Array(this.#exports.memory.buffer, address >>> 0, length >>> 0);
  }

  ask(request, buffers) {
    if (this.#fault) throw this.#fault;
    for (const bytes of [...buffers, new TextEncoder().encode(JSON.stringify(request))]) {
      const address = this.#exports.tenfold_add_buffer(Math.min(bytes.length, 2 ** 32 - 1));
      if (address === 0) throw new RangeError(`WebAssembly has no room for ${bytes.length} more bytes`);
      this.bytes(address, bytes.length).set(bytes);
    }
    this.#reply = undefined;
    try {
      this.#exports.tenfold_answer();
    } catch (cause) {
      // A trap leaves the memory in any state. A panic says why, and an allocation that fails does not.
      const reason = this.#reply ?? `${cause.message}, perhaps for lack of memory`;
      this.#fault = new Error(`the session has stopped, and must be created again: ${reason}`, { cause });
      throw this.#fault;
    }
    const { result, error } = JSON.parse(this.#reply);
    if (error !== undefined) throw new Error(error);
    return result;
  }
}
