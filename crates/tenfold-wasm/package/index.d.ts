export declare namespace Tensor {
  interface DataTypeMap {
    float32: Float32Array;
    /** A `Float16Array` where the engine has those, and else the bits. */
    float16: Uint16Array;
    float64: Float64Array;
    int4: Uint8Array;
    int8: Int8Array;
    int16: Int16Array;
    int32: Int32Array;
    int64: BigInt64Array;
    uint4: Uint8Array;
    uint8: Uint8Array;
    uint16: Uint16Array;
    uint32: Uint32Array;
    uint64: BigUint64Array;
    bool: Uint8Array;
    string: string[];
  }
  type Type = keyof DataTypeMap;
  type DataType = DataTypeMap[Type];
  type Items<T extends Type> = T extends "string" ? string : T extends "bool" ? boolean | number : number | bigint;
}

export interface TypedTensor<T extends Tensor.Type> {
  readonly type: T;
  readonly data: Tensor.DataTypeMap[T];
  readonly dims: readonly number[];
  readonly size: number;
  readonly location: "cpu";
  getData(releaseData?: boolean): Promise<Tensor.DataTypeMap[T]>;
  /** A tensor over the same data. */
  reshape(dims: readonly number[]): TypedTensor<T>;
  dispose(): void;
}

export interface Tensor extends TypedTensor<Tensor.Type> {}
export type OnnxValue = Tensor;

export declare const Tensor: {
  new <T extends Tensor.Type>(
    type: T,
    data: Tensor.DataTypeMap[T] | readonly Tensor.Items<T>[] | (T extends "uint8" ? Uint8ClampedArray : never),
    dims?: readonly number[],
  ): TypedTensor<T>;
  new (data: Float32Array, dims?: readonly number[]): TypedTensor<"float32">;
  new (data: Tensor.DataType | Uint8ClampedArray | readonly string[] | readonly boolean[], dims?: readonly number[]): Tensor;
};

export declare namespace InferenceSession {
  /** A URL, a path in Node.js, or the content. */
  type File = string | URL | Blob | ArrayBufferLike | Uint8Array;
  type FeedsType = { readonly [name: string]: Tensor };
  type FetchesType = readonly string[] | { readonly [name: string]: Tensor | null };
  /** An output that is no tensor needs a cast: a sequence is an array, a map a `Map`, and an empty optional `null`. */
  type ReturnType = { readonly [name: string]: Tensor };
  type OnnxValueMapType = ReturnType;

  interface Limits {
    /** The most seconds. */
    timeout?: number;
    /** The most bytes of intermediate values and outputs. */
    maxMemory?: number;
  }

  /** Its limits hold for the passes, and for each run that sets none. ONNX Runtime's other options change nothing. */
  interface SessionOptions extends Limits {
    graphOptimizationLevel?: "disabled" | "basic" | "extended" | "layout" | "all";
    freeDimensionOverrides?: { readonly [name: string]: number };
    /** The side files of an ONNX model, each under the path by which the model names it. */
    externalData?: readonly (string | { path: string; data: File })[];
    executionProviders?: readonly (string | { readonly name: string; readonly [option: string]: unknown })[];
    [other: string]: unknown;
  }

  interface RunOptions extends Limits {
    terminate?: boolean;
    tag?: string;
    logSeverityLevel?: number;
    logVerbosityLevel?: number;
    extra?: Record<string, unknown>;
  }

  type ValueMetadata =
    | { readonly name: string; readonly isTensor: false }
    | { readonly name: string; readonly isTensor: true; readonly type: Tensor.Type; readonly shape: readonly (number | string)[] };
}

export interface InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  run(feeds: InferenceSession.FeedsType, options?: InferenceSession.RunOptions): Promise<InferenceSession.ReturnType>;
  run(
    feeds: InferenceSession.FeedsType,
    fetches: InferenceSession.FetchesType,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType>;
  /** Lets go of all the session's memory. */
  release(): Promise<void>;
  startProfiling(): void;
  endProfiling(): void;
}

export declare const InferenceSession: {
  /** Opens an ONNX, TFLite or Circle model. */
  create(model: InferenceSession.File, options?: InferenceSession.SessionOptions): Promise<InferenceSession>;
  create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: InferenceSession.SessionOptions,
  ): Promise<InferenceSession>;
};

export interface Env {
  readonly wasm: {
    /** The folder that holds `tenfold.wasm`, with its last slash, or that file's own place. */
    wasmPaths?: string | { wasm?: string | URL; mjs?: string | URL };
    /** The content of `tenfold.wasm`. */
    wasmBinary?: ArrayBufferLike | Uint8Array;
    [other: string]: unknown;
  };
  readonly versions: { readonly common: string; readonly web: string };
  [other: string]: unknown;
}

export declare const env: Env;

declare const tenfold: { env: Env; InferenceSession: typeof InferenceSession; Tensor: typeof Tensor };
export default tenfold;
