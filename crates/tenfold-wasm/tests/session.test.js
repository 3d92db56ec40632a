// The package in Node.js, on models in the text form. `cargo xtask wasm --test` installs it, and runs this.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";

import { InferenceSession, Tensor } from "tenfold";

const require = createRequire(import.meta.url);
const open = (text, options) => InferenceSession.create(new TextEncoder().encode(text), options);
const apply = async (text, x) => (await (await open(text)).run({ x })).y;
const NEGATE = "x: f32[n]; y = neg x; return y";

test("require finds the same package, whose module is at most 5 MB", () => {
  assert.equal(require("tenfold").InferenceSession, InferenceSession);
  assert.ok(statSync(require.resolve("tenfold/tenfold.wasm")).size <= 5e6);
});

test("a file is opened by its path, and describes itself", async () => {
  const session = await InferenceSession.create(`${process.env.TENFOLD_ROOT}/examples/digits/model.onnx`);
  assert.deepEqual(session.inputMetadata, [{ name: "image", isTensor: true, type: "float32", shape: ["batch", 1, 8, 8] }]);
  assert.deepEqual(session.outputNames, ["probabilities"]);
});

test("each kind of element crosses", async () => {
  const twice = (type) => `x: ${type}[2]; y = concat x, x {axis: 0}; return y`;
  const large = 2n ** 60n;
  assert.deepEqual((await apply(twice("i64"), new Tensor("int64", [1, large]))).data, BigInt64Array.of(1n, large, 1n, large));
  assert.deepEqual((await apply(twice("string"), new Tensor(["é", ""]))).data, ["é", "", "é", ""]);
  assert.deepEqual([...(await apply(twice("bool"), new Tensor("bool", Uint8Array.of(255, 0)))).data], [1, 0, 1, 0]);
  assert.deepEqual([...(await apply(NEGATE, new Tensor(Float32Array.of(1, 2, 3).subarray(1)))).data], [-2, -3]);
  assert.deepEqual((await apply(NEGATE, new Tensor("float32", []))).dims, [0]);
});

test("an index past 32 bits keeps its meaning", async () => {
  const sliced = await apply("x: f32[n]; y = slice x, [1], [4294967297]; return y", new Tensor("float32", [1, 2, 3]));
  assert.deepEqual([...sliced.data], [2, 3]);
  for (const gather of ["gather", "gather_elements"]) {
    const text = `x: i64[1]; w = const [1.0, 2.0]; y = ${gather} w, x; return y`;
    await assert.rejects(apply(text, new Tensor("int64", [2 ** 32])), /out of range/);
  }
});

test("products of every small size equal plain sums", async () => {
  const numbers = (count, seed) => Array.from({ length: count }, (_, at) => ((at * 37 + seed) % 23) - 11);
  for (const [type, name, product] of [["f32", "float32", "matmul"], ["i8", "int8", "matmul_integer"]]) {
    for (let size = 1; size < 20; size++) {
      const [rows, depth, columns] = [size, 1 + ((size * 7) % 19), 20 - size];
      const [x, w] = [numbers(rows * depth, 1), numbers(depth * columns, 5)];
      const text = `x: ${type}[${rows}, ${depth}]; w = const ${type}[${depth}, ${columns}] [${w}]; y = ${product} x, w; return y`;
      const expected = Array.from({ length: rows * columns }, (_, at) => {
        const row = x.slice(Math.floor(at / columns) * depth).slice(0, depth);
        return row.reduce((total, own, term) => total + own * w[term * columns + (at % columns)], 0);
      });
      assert.deepEqual([...(await apply(text, new Tensor(name, x, [rows, depth]))).data], expected);
    }
  }
});

test("outputs are chosen by name, filled in place, and outlast the session", async () => {
  const session = await open("x: f32[n]; y = neg x; z = abs x; return y, z");
  const feeds = { x: new Tensor("float32", [-1]) };
  const outputs = await session.run(feeds, ["z"]);
  const y = new Tensor("float32", [0]);
  assert.equal((await session.run({ x: new Tensor("float32", [4]) }, { y })).y, y);
  await assert.rejects(session.run(feeds, { y: new Tensor("float32", [0, 0]) }), /output "y" is float32\[1\]/);
  await session.release();
  assert.deepEqual([Object.keys(outputs), outputs.z.data[0], y.data[0]], [["z"], 1, -4]);
  await assert.rejects(session.run(feeds), /released/);
});

test("a fault names its cause, and the session goes on", async () => {
  await assert.rejects(open("version https://git-lfs"), /Git LFS/);
  const session = await open(NEGATE, { freeDimensionOverrides: { n: 1 } });
  await assert.rejects(session.run({}), /input "x" is missing/);
  await assert.rejects(session.run({ x: new Tensor("float32", [1, 2]) }), /expected f32\[1\], got f32\[2\]/);
  assert.equal((await session.run({ x: new Tensor("float32", [1]) })).y.data[0], -1);
  assert.throws(() => new Tensor("float32", [1], [2]), RangeError);
});

test("limits stop a run", async () => {
  const endless = "x: f32[1]; y = loop _, true, x body { i: i64[]; go: bool[]; a: f32[1]; b = sin a; return go, b }; return y";
  await assert.rejects((await open(endless)).run({ x: new Tensor("float32", [1]) }, { timeout: 0.01 }), /time limit/);
  const growing = await open("x: i64[1]; y = expand 1.0, x; return y");
  await assert.rejects(growing.run({ x: new Tensor("int64", [1e6]) }, { maxMemory: 1e5 }), /memory limit/);
  for (const count of [2 ** 29, 2 ** 30, 2 ** 32 + 1]) await assert.rejects(growing.run({ x: new Tensor("int64", [count]) }));
  assert.equal((await growing.run({ x: new Tensor("int64", [2]) })).y.size, 2);
});

test("each session draws other random numbers", async () => {
  const draw = () => apply("x: i64[1]; y = random x {distribution: uniform, stream: 0}; return y", new Tensor("int64", [8]));
  assert.notDeepEqual((await draw()).data, (await draw()).data);
});
