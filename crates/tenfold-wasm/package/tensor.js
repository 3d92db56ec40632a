// ONNX Runtime's `Tensor`.

/** Each type of element, with ONNX's number for it and the array that holds it. */
export const TYPES = new Map([
  ["float32", { code: 1, View: Float32Array }],
  ["uint8", { code: 2, View: Uint8Array }],
  ["int8", { code: 3, View: Int8Array }],
  ["uint16", { code: 4, View: Uint16Array }],
  ["int16", { code: 5, View: Int16Array }],
  ["int32", { code: 6, View: Int32Array }],
  ["int64", { code: 7, View: BigInt64Array }],
  ["string", { code: 8, View: Array }],
  ["bool", { code: 9, View: Uint8Array }],
  ["float16", { code: 10, View: globalThis.Float16Array ?? Uint16Array }],
  ["float64", { code: 11, View: Float64Array }],
  ["uint32", { code: 12, View: Uint32Array }],
  ["uint64", { code: 13, View: BigUint64Array }],
  ["uint4", { code: 21, View: Uint8Array, isPacked: true }],
  ["int4", { code: 22, View: Uint8Array, isPacked: true }],
]);

/** The name of a typed array's class, also for one from another realm. */
const kindOf = (data) => data?.[Symbol.toStringTag];

function typeOf(data) {
  const ofItems = Array.isArray(data) && { string: "string", boolean: "bool" }[typeof data[0]];
  if (ofItems) return ofItems;
  if (kindOf(data) === "Uint8ClampedArray") return "uint8";
  for (const [type, { View }] of TYPES) if (kindOf(data) === View.name) return type;
  throw new TypeError("a tensor without a type needs a typed array, or an array of strings or booleans");
}

function elements(type, data) {
  if (!TYPES.has(type)) throw new TypeError(`there is no tensor type "${type}"`);
  const { View, isPacked } = TYPES.get(type);
  if (type === "string") {
    if (Array.isArray(data)) return data;
    throw new TypeError("a string tensor needs an array of strings");
  }
  if (kindOf(data) === View.name) return data;
  const sameBits = { uint8: "Uint8ClampedArray", int4: "Int8Array", float16: "Uint16Array" }[type];
  if (sameBits && kindOf(data) === sameBits) return new View(data.buffer, data.byteOffset, data.length);
  const holdsBits = isPacked || (type === "float16" && View === Uint16Array);
  if (!Array.isArray(data) || holdsBits) throw new TypeError(`a ${type} tensor needs a ${View.name}`);
  return type.endsWith("int64") ? View.from(data, BigInt) : View.from(data);
}

export class Tensor {
  constructor(...given) {
    const [type, data, dims] = typeof given[0] === "string" ? given : [typeOf(given[0]), ...given];
    this.type = type;
    this.data = elements(type, data);
    this.dims = dims ?? [this.data.length];
    if (!Array.isArray(this.dims) || !this.dims.every((size) => Number.isSafeInteger(size) && size >= 0)) {
      throw new TypeError(`dims must be an array of whole numbers from 0 on, not ${dims}`);
    }
    this.size = this.dims.reduce((product, size) => product * size, 1);
    const expected = TYPES.get(type).isPacked ? Math.ceil(this.size / 2) : this.size;
    if (this.data.length !== expected) {
      throw new RangeError(`dims [${this.dims}] need data of length ${expected}, not ${this.data.length}`);
    }
  }

  get location() {
    return "cpu";
  }

  async getData() {
    return this.data;
  }

  reshape(dims) {
    return new Tensor(this.type, this.data, dims);
  }

  /** Its elements are JavaScript's own, so there is nothing to free. */
  dispose() {}
}
