// The module's interface. `MODEL` describes each target's program, and `RUNTIMES` run them.

import { fetchAll, weightsIn } from "./files.mjs";
import { sessionOn } from "./session.mjs";
import { TYPES, copied, describe, sizesFor, tensorsIn } from "./tensors.mjs";

/** Those that were exported, in order. */
export const targets = Object.keys(MODEL);

/** The typed array for each `type` of an input or output. */
export const arrayTypes = Object.fromEntries(Object.values(TYPES));

/** Load the model for the first of its targets that this browser, or Node, supports. */
export async function load({ onProgress, targets: wanted = targets, baseUrl = "." } = {}) {
  const base = new URL(String(baseUrl).replace(/\/?$/, "/"), import.meta.url);
  const causes = [];
  for (const target of wanted) {
    if (!Object.hasOwn(MODEL, target)) {
      throw new Error(`the model was exported for ${targets.join(", ")}, not ${target}`);
    }
    const program = MODEL[target];
    const runtime = await RUNTIMES[target](program).catch((error) => {
      causes.push(`${target}: ${error.message}`);
    });
    if (!runtime) continue;
    try {
      const [code, weights] = await fetchAll(program.files, base, onProgress);
      await runtime.start(code, weightsIn(weights, program.weights));
    } catch (error) {
      runtime.dispose();
      throw error;
    }
    return modelOn(runtime, target, program.signature);
  }
  throw new Error(`no target of the model can run here (${causes.join("; ")})`);
}

function modelOn(runtime, target, signature) {
  let [last, disposed] = [Promise.resolve(), false];
  const queued = (action) => {
    const result = last.then(action);
    last = result.catch(() => {});
    return result;
  };
  const requireAlive = () => {
    if (disposed) throw new Error("the model has been disposed of");
  };
  const inTurn = async (action) => (requireAlive(), queued(action));
  return {
    target,
    inputs: signature.inputs.map(describe),
    outputs: signature.outputs.map(describe),
    edge: structuredClone(signature.edge),

    async run(feeds) {
      requireAlive();
      const given = tensorsIn(signature.inputs, feeds).map(copied);
      const sizes = sizesFor(signature, given.map(({ shape }) => shape));
      const tensors = await queued(() => runtime.run(given.map(({ data }) => data), sizes));
      return Object.fromEntries(signature.outputs.map(({ name }, i) => [name, tensors[i]]));
    },

    session(first) {
      requireAlive();
      if (!signature.session) {
        throw new Error("the model has no state; export it with --state INPUT=OUTPUT");
      }
      return sessionOn(runtime, signature, inTurn, first);
    },

    dispose() {
      disposed = true;
      return queued(() => runtime.dispose());
    },
  };
}
