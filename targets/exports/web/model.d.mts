/** Its elements lie in row-major order. Booleans are bytes, and half types are their bits. */
export interface Tensor<Data> {
  data: Data;
  shape: number[];
}

export interface Inputs $inputs

export interface Outputs $outputs

export type Target = $targets;

/** A dimension that is text is known only when the model runs. */
export interface Description {
  name: string;
  type: string;
  shape: (number | string)[];
}

/** An input or output that is no tensor of numbers. `run` takes or gives the tensors that hold it. */
export interface Port {
  name: string;
  form: string;
  tensors: string[];
  /** In words, how the tensors hold it. */
  layout: string;
  /** Of maps: the key of each column. */
  keys: (number | string)[];
}

export interface Model {
  /** The one that `load` chose. */
  readonly target: Target;
  readonly inputs: Description[];
  readonly outputs: Description[];
  /** `strings` is the table whose numbers stand for strings. */
  readonly edge: { inputs: Port[]; outputs: Port[]; strings: string[] };
  /** The outputs belong to the caller. Each run waits for the one before. */
  run(inputs: Inputs): Promise<Outputs>;
  /** Free its memory, once the runs so far have ended. */
  dispose(): Promise<void>;
}

export interface Options {
  /** Called with the bytes that have arrived. */
  onProgress?: (progress: { loaded: number; total: number }) => void;
  /** Those to try, in order. By default, all that were exported. */
  targets?: Target[];
  /** The folder of the code and the weights. By default, this module's. */
  baseUrl?: string | URL;
}

export function load(options?: Options): Promise<Model>;

/** Those that were exported, in order. */
export const targets: Target[];

/** The typed array for each `type` of an input or output. */
export const arrayTypes: Record<string, new (length: number) => ArrayBufferView>;
