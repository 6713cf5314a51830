// A model's state from run to run, in memory that the runtime holds.
//
// A runtime gives out that memory in blocks of elements:
//   allocate(element, length)   free(block)   write(block, array)   read(block), which gives an array
//   copyRows(source, target, pieces, length), which copies the start of each of so many equal pieces
//   settle(), which resolves once all that has taken effect
// Its `run` takes blocks among the inputs, and a Map from an output's number to a function that
// gives the block for a shape.
//
// Each tensor of the state is { shape, block, capacity, unused }. Its block has room for `capacity`
// rows along the tensor's `axis`, and `unused` is an earlier block that the next run may fill. A run
// writes other blocks, or rows that are not in use, so one that fails has changed nothing.

import { TYPES, checked, copied, count, describe, evaluate, shapeAt, sizesFor, tensorsIn } from "./tensors.mjs";

/** `inTurn` runs an action once the model's earlier ones have ended. */
export function sessionOn(runtime, signature, inTurn, first) {
  const { tensors, firstSizes, cutRefusal, leastRows, copyingRuns } = signature.session;
  const inputs = signature.inputs.filter((_, i) => !tensors.some(({ input }) => input === i));
  const outputs = signature.outputs.filter((_, i) => !tensors.some(({ output }) => output === i));
  const specs = tensors.map(({ input }) => signature.inputs[input]);

  const firstValues = specs.map(() => null);
  for (const [name, value] of Object.entries(first ?? {})) {
    const number = specs.findIndex((spec) => spec.name === name);
    const names = JSON.stringify(specs.map((spec) => spec.name));
    if (number < 0) throw new Error(`there is no state "${name}"; the model has ${names}`);
    firstValues[number] = copied(checked(specs[number], value));
  }

  const rowsOf = (shape, i) => shape[tensors[i].axis] ?? 1;

  function open() {
    const blocks = new Set();
    // Until a run has succeeded, a tensor is its first value, with `data`, or null.
    let [state, copying, disposed] = [firstValues, 0, false];

    function allocate(i, length) {
      const block = runtime.allocate(specs[i].element, length);
      blocks.add(block);
      return block;
    }

    /** Do something in its turn, and then free the blocks that the state does not have. */
    function step(action) {
      if (disposed) return Promise.reject(new Error("the session has been disposed of"));
      return inTurn(async () => {
        try {
          return await action();
        } finally {
          const used = new Set(state.flatMap((each) => [each?.block, each?.unused]));
          const garbage = [...blocks].filter((block) => !used.has(block));
          garbage.forEach((block) => blocks.delete(block) && runtime.free(block));
        }
      });
    }

    /** A copy with room for so many rows. */
    function moved({ shape, block }, i, rows) {
      const { axis } = tensors[i];
      const [pieces, row] = [count(shape.slice(0, axis)), count(shape.slice(axis + 1))];
      const target = allocate(i, pieces * rows * row);
      if (count(shape)) runtime.copyRows(block, target, pieces, rowsOf(shape, i) * row);
      return { shape, block: target, capacity: rows };
    }

    const resized = (tensor, i, rows) => (tensor.capacity === rows ? tensor : moved(tensor, i, rows));

    function stored({ shape, data }, i) {
      const block = allocate(i, count(shape));
      runtime.write(block, data ?? new TYPES[specs[i].element][1](count(shape)));
      return { shape, block, capacity: rowsOf(shape, i) };
    }

    /** The first run's inputs decide sizes such as the batch. */
    function firstShapes(given) {
      const known = [...given.map((x, i) => [inputs[i], x]), ...state.map((x, i) => [specs[i], x])];
      const sizes = new Map(
        known.flatMap(([spec, tensor]) => tensor?.shape.map((size, d) => [spec.dims[d], size]) ?? []),
      );
      for (const { symbol, size, refusal } of firstSizes) {
        if (sizes.has(symbol)) continue;
        sizes.set(symbol, evaluate(size, sizes));
        if (refusal && !sizes.get(symbol)) throw new Error(refusal);
      }
      const empty = (i) => shapeAt(specs[i], sizes).map((n, d) => (tensors[i].growing.includes(d) ? 0 : n));
      return state.map((tensor, i) => tensor ?? { shape: empty(i) });
    }

    /** The model's inputs, in their order. */
    function merged(given, held) {
      const own = given.values();
      return signature.inputs.map((spec) => held[specs.indexOf(spec)] ?? own.next().value);
    }

    /** Tensors of one length share their two symbols, and so must have the same room. */
    function withRoom(tensor, i, sizes, capacities) {
      const { output, append } = tensors[i];
      const kept = rowsOf(tensor.shape, i);
      const length = rowsOf(shapeAt(signature.outputs[output], sizes), i);
      if (!capacities.has(append.spare)) {
        const most = Math.max(kept, length);
        const doubled = Math.max(2 ** Math.ceil(Math.log2(most + 1)), leastRows);
        capacities.set(append.spare, tensor.capacity >= most ? tensor.capacity : doubled);
        sizes.set(append.kept, kept).set(append.spare, capacities.get(append.spare) - length);
      }
      return resized(tensor, i, capacities.get(append.spare));
    }

    async function attempt(given, held, sizes, inPlace) {
      const [targets, capacities] = [new Map(), new Map()];
      const appends = tensors.map(({ append }) => inPlace && append);
      const placed = held.map((tensor, i) =>
        appends[i] ? withRoom(tensor, i, sizes, capacities) : resized(tensor, i, rowsOf(tensor.shape, i)),
      );
      placed.forEach(({ block, unused }, i) => {
        const fresh = (length) => (unused?.length === length ? unused : allocate(i, length));
        targets.set(tensors[i].output, (shape) => (appends[i] ? block : fresh(count(shape))));
      });
      // The code finds the old rows in the output, so it reads nothing of such an input.
      const read = placed.map(({ block }, i) => ({ data: appends[i] ? new Uint8Array() : block }));
      const results = await runtime.run(merged(given, read).map(({ data }) => data), sizes, targets);
      state = placed.map((old, i) => {
        const { shape, block } = results[tensors[i].output];
        if (appends[i]) return { shape, block, capacity: old.capacity };
        return { shape, block, capacity: rowsOf(shape, i), unused: old.block };
      });
      return Object.fromEntries(outputs.map((spec) => [spec.name, results[signature.outputs.indexOf(spec)]]));
    }

    // A run that would change old rows, as the padding of a batch may, fails a check in place. It is
    // then made on a copy, which also tells of any other fault in the data.
    async function run(given) {
      const whole = state.every(Boolean) ? state : firstShapes(given);
      const sizes = sizesFor(signature, merged(given, whole).map(({ shape }) => shape));
      const held = whole.map((tensor, i) => (tensor.block ? tensor : stored(tensor, i)));
      const tries = signature.appends.length > 0 && !copying;
      const outputs = tries && (await attempt(given, held, new Map(sizes), true).catch(() => null));
      if (outputs) return outputs;
      const copiedOutputs = await attempt(given, held, sizes, false);
      copying = tries ? copyingRuns : Math.max(copying - 1, 0);
      return copiedOutputs;
    }

    const lengthNow = () =>
      Math.max(0, ...state.map((each, i) => (each && tensors[i].growing.length ? rowsOf(each.shape, i) : 0)));

    const session = {
      inputs: inputs.map(describe),
      outputs: outputs.map(describe),

      get length() {
        return lengthNow();
      },

      async run(feeds) {
        const given = tensorsIn(inputs, feeds).map(copied);
        return step(() => run(given));
      },

      reset: () => step(() => void ([state, copying] = [firstValues, 0])),

      truncate: (length) =>
        step(async () => {
          if (cutRefusal) throw new Error(cutRefusal);
          if (!Number.isInteger(length) || length < 0 || length > lengthNow()) {
            throw new Error(`a state of length ${lengthNow()} can't be cut back to ${length}`);
          }
          const cut = state.map((tensor, i) => {
            const shape = tensor?.shape.map((n, d) => (d === tensors[i].axis ? Math.min(n, length) : n));
            return tensor && { ...(tensor.block ? tensor : stored(tensor, i)), shape };
          });
          await runtime.settle();
          state = cut;
        }),

      state: () =>
        step(async () => {
          const entries = [];
          for (const [i, tensor] of state.entries()) {
            if (!tensor) continue;
            const dense = tensor.block && resized(tensor, i, rowsOf(tensor.shape, i));
            const data = dense ? await runtime.read(dense.block) : tensor.data.slice();
            entries.push([specs[i].name, { data, shape: [...tensor.shape] }]);
          }
          return Object.fromEntries(entries);
        }),

      copy: () =>
        step(async () => {
          const copies = state.map((each, i) => (each?.block ? moved(each, i, each.capacity) : each));
          await runtime.settle();
          const other = open();
          other.take(copies, blocks);
          return other.session;
        }),

      async dispose() {
        if (disposed) return;
        const freed = step(() => void (state = firstValues));
        disposed = true;
        await freed.catch(() => {}); // a model that has been disposed of has freed it all
        await inTurn(() => runtime.settle()).catch(() => {});
      },
    };

    /** Start from these tensors, whose blocks were another session's. */
    function take(copies, from) {
      state = copies;
      for (const each of copies) if (from.delete(each?.block)) blocks.add(each.block);
    }

    return { session, take };
  }

  return open().session;
}
