// Tensors as the module takes and gives them.

import { Tensor, TYPES } from "./tensor.js";

export function typeName(code) {
  for (const [type, own] of TYPES) if (own.code === code) return type;
  return undefined;
}

/** An input's description and its bytes. A tensor of another package will do. */
export function encode(name, tensor) {
  if (!TYPES.has(tensor?.type)) throw new TypeError(`input "${name}" is not a tensor`);
  const { type, data, dims } = new Tensor(tensor.type, tensor.data, tensor.dims);
  const description = { name, code: TYPES.get(type).code, dims };
  if (type === "string") return [{ ...description, strings: data }, new Uint8Array()];
  return [description, new Uint8Array(data.buffer, data.byteOffset, data.byteLength)];
}

/** A sequence becomes an array, a map a `Map`, and an empty optional `null`. */
export function decode(value, instance) {
  if (value === null) return null;
  if (Array.isArray(value)) return value.map((item) => decode(item, instance));
  if (value.keys) {
    const [keys, values] = [value.keys, value.values].map((side) => decode(side, instance).data);
    return new Map(Array.from(keys, (key, index) => [key, values[index]]));
  }
  const type = typeName(value.code);
  if (!type) throw new TypeError(`an output has ONNX's element type ${value.code}, for which JavaScript has no array`);
  const { View } = TYPES.get(type);
  const data = value.strings ?? new View(instance.bytes(value.address, value.byteLength).slice().buffer);
  return new Tensor(type, data, value.dims);
}

/** Copies an output into the caller's tensor. */
export function fill(name, target, output) {
  if (target.type !== output?.type || String(target.dims) !== String(output.dims)) {
    throw new TypeError(`output "${name}" is ${output?.type}[${output?.dims}], not ${target.type}[${target.dims}]`);
  }
  if (target.type === "string") Object.assign(target.data, output.data);
  else target.data.set(output.data);
  return target;
}
