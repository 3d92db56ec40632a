/** ONNX Runtime's global settings. Only `wasm.wasmPaths` and `wasm.wasmBinary` have an effect. */
export const env = {
  wasm: {},
  webgl: {},
  webgpu: {},
  logLevel: "warning",
  versions: { common: "1.32.0", web: "1.32.0" },
};
