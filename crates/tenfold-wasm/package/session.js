// ONNX Runtime's `InferenceSession`.

import { bytesOf } from "./files.js";
import { Instance } from "./instance.js";
import { decode, encode, fill, typeName } from "./values.js";

const LEVELS = { disabled: 0, basic: 1, extended: 2, layout: 2, all: 2 };
const PROVIDERS = ["wasm", "cpu", "xnnpack"];
/** The options that ask for something which tenfold does not do. */
const IDLE = ["optimizedModelFilePath", "enableProfiling", "enableGraphCapture"];

export class InferenceSession {
  #instance;

  /** An ArrayBuffer may be followed by an offset and a length, before the options. */
  static async create(model, ...rest) {
    const range = rest.filter((own) => typeof own === "number");
    const options = rest.find((own) => typeof own === "object") ?? {};
    const level = LEVELS[options.graphOptimizationLevel ?? "all"];
    if (level === undefined) throw new TypeError(`there is no graphOptimizationLevel "${options.graphOptimizationLevel}"`);
    warnOfUnused(options);
    const sideFiles = (options.externalData ?? []).map((own) => (typeof own === "string" ? { path: own, data: own } : own));
    const sources = [range.length ? new Uint8Array(model, ...range) : model, ...sideFiles.map(({ data }) => data)];
    const [instance, ...buffers] = await Promise.all([Instance.start(), ...sources.map(bytesOf)]);
    const open = {
      sideFiles: sideFiles.map(({ path }) => path.replace(/^\.\//, "")),
      level,
      dims: options.freeDimensionOverrides ?? {},
      limits: limitsOf(options),
    };
    return new InferenceSession(instance, instance.ask({ open }, buffers));
  }

  constructor(instance, { inputs, outputs }) {
    this.#instance = instance;
    this.inputNames = inputs.map(({ name }) => name);
    this.outputNames = outputs.map(({ name }) => name);
    this.inputMetadata = inputs.map(metadataOf);
    this.outputMetadata = outputs.map(metadataOf);
  }

  /** Takes `(feeds, options)` or `(feeds, fetches, options)`. */
  async run(feeds, second, third) {
    if (!this.#instance) throw new Error("the session was released");
    if (typeof feeds !== "object" || feeds === null || Array.isArray(feeds)) {
      throw new TypeError("feeds must be an object with a tensor for each input's name");
    }
    const fetches = this.#fetchesIn(second);
    const options = (fetches ? third : (third ?? second)) ?? {};
    if (options.terminate) throw new Error("the run was cancelled");
    const wanted = fetches ?? this.outputNames.map((name) => [name, null]);
    const inputs = Object.entries(feeds).map(([name, tensor]) => encode(name, tensor));
    const run = {
      inputs: inputs.map(([description]) => description),
      outputs: wanted.map(([name]) => name),
      limits: limitsOf(options),
    };
    const results = this.#instance.ask({ run }, inputs.map(([, bytes]) => bytes));
    const named = ([name, target], index) => {
      const output = decode(results[index], this.#instance);
      return [name, target ? fill(name, target, output) : output];
    };
    return Object.fromEntries(wanted.map(named));
  }

  /** Pairs of a name and a tensor to fill or null. As in ONNX Runtime, an object that names no output is options. */
  #fetchesIn(argument) {
    if (Array.isArray(argument)) return argument.map((name) => [name, null]);
    const entries = Object.entries(argument ?? {});
    const isFetch = ([name, value]) => this.outputNames.includes(name) && typeof value === "object";
    return entries.some(isFetch) ? entries : undefined;
  }

  async release() {
    this.#instance = undefined;
  }

  startProfiling() {
    console.warn("profiling has no effect in tenfold's WebAssembly package");
  }

  endProfiling() {}
}

function limitsOf({ timeout, maxMemory }) {
  return { timeout, maxMemory };
}

function metadataOf({ name, code, shape }) {
  return code === null ? { name, isTensor: false } : { name, isTensor: true, type: typeName(code), shape };
}

function warnOfUnused(options) {
  for (const name of IDLE.filter((name) => options[name])) console.warn(`${name} has no effect in tenfold`);
  const providers = (options.executionProviders ?? []).map((own) => own.name ?? own);
  for (const name of providers.filter((name) => !PROVIDERS.includes(name))) {
    console.warn(`tenfold has no provider "${name}", and runs the model in WebAssembly`);
  }
}
