// A program for onnxruntime-web, which must pass the type checker.

import * as ort from "tenfold";

ort.env.wasm.numThreads = 1;
const options: ort.InferenceSession.SessionOptions = { executionProviders: ["wasm"], intraOpNumThreads: 1 };
const session: ort.InferenceSession = await ort.InferenceSession.create("model.onnx", options);
const ids = new ort.Tensor("int64", BigInt64Array.of(1n, 2n), [1, 2]);
const feeds: Record<string, ort.Tensor> = { ids, scale: new ort.Tensor(Float32Array.of(1)) };
const outputs = await session.run(feeds, session.outputNames);
export const first: bigint = ids.data[0];
export const scores = outputs.scores.data as Float32Array;

// @ts-expect-error: the array does not suit the type.
new ort.Tensor("float32", new Int32Array(1));
