/** Its elements lie in row-major order. Booleans are bytes, and half types are their bits. */
export interface Tensor<Data> {
  data: Data;
  shape: number[];
}

export interface Inputs $inputs

export interface Outputs $outputs

/** What a session takes and gives, and the state that it holds, by its inputs' names. */
export interface SessionInputs $session_inputs

export interface SessionOutputs $session_outputs

export interface State $state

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

/** Its calls take their turns with those of the model and of its other sessions. */
export interface Session {
  readonly inputs: Description[];
  readonly outputs: Description[];
  /** The size of the state along the axis that grows, after the calls that have ended. */
  readonly length: number;
  /** Run the model, and keep its new state. A run that fails leaves the state as it was. */
  run(inputs: SessionInputs): Promise<SessionOutputs>;
  /** Go back to the state before the first run. */
  reset(): Promise<void>;
  /** A session that goes on from the same state by itself. */
  copy(): Promise<Session>;
  /** Keep the first entries. Each tensor of the state must grow along one axis. */
  truncate(length: number): Promise<void>;
  /** Copies of the state. Before a run, it has only the first values. */
  state(): Promise<Partial<State>>;
  /** Free its memory, which otherwise lasts as long as the model. */
  dispose(): Promise<void>;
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
  /** For a model with state. That starts as `first`, or else empty along an axis that grows, or as zeros. */
  session(first?: Partial<State>): Session;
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
