// The module's interface. `MODEL` describes each target's program, and `RUNTIMES` run them.

import { fetchAll, weightsIn } from "./files.mjs";
import { TYPES, bind } from "./tensors.mjs";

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
  const describe = ({ name, element, shape }) => ({ name, type: TYPES[element][0], shape: [...shape] });
  let [last, disposed] = [Promise.resolve(), false];
  const inTurn = (action) => {
    const result = last.then(action);
    last = result.catch(() => {});
    return result;
  };
  return {
    target,
    inputs: signature.inputs.map(describe),
    outputs: signature.outputs.map(describe),
    edge: structuredClone(signature.edge),

    async run(feeds) {
      if (disposed) throw new Error("the model has been disposed of");
      const { arrays, sizes } = bind(signature, feeds);
      // A run waits for the last one, and the caller may fill its arrays anew meanwhile.
      const copies = arrays.map((array) => array.slice());
      const tensors = await inTurn(() => runtime.run(copies, sizes));
      return Object.fromEntries(signature.outputs.map(({ name }, i) => [name, tensors[i]]));
    },

    dispose() {
      disposed = true;
      return inTurn(() => runtime.dispose());
    },
  };
}
