// Running WebAssembly. Its memory is handed out in order, and taken back before each run.

import { bytesOf, evaluate, newTensor } from "./tensors.mjs";

// A module with one SIMD instruction.
const SIMD = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 8, 1, 6, 0, 65, 0, 253, 15, 11,
];

export async function wasm(program) {
  if (!globalThis.WebAssembly?.validate(new Uint8Array(SIMD))) {
    throw new Error("there is no WebAssembly with SIMD");
  }
  let exports, table, mark;

  function reserve(size) {
    const address = exports.reserve(BigInt(Math.min(size, 2 ** 40))) >>> 0;
    if (!address) throw new Error(`there is not enough memory for ${size} bytes`);
    return address;
  }
  // Views are valid until more is reserved.
  const bytesAt = (address, size) => new Uint8Array(exports.memory.buffer, address, size);
  const wordAt = (address, n) => Number(new BigInt64Array(exports.memory.buffer, address + 8 * n, 1)[0]);
  const putWords = (numbers) => put(BigInt64Array.from(numbers, BigInt));

  function put(array) {
    const address = reserve(array.byteLength);
    bytesAt(address, array.byteLength).set(bytesOf(array));
    return address;
  }

  return {
    async start(code, weights) {
      ({ exports } = (await WebAssembly.instantiate(code)).instance);
      table = putWords(Array.from(weights, put));
      mark = reserve(0);
    },

    run(inputs, sizes) {
      const { signature, slots } = program;
      exports.release(mark);
      const outputs = signature.outputs.map((spec) => newTensor(spec, sizes));
      const places = outputs.map(({ data }) => put(data));
      const heap = putWords(Array(2 * program.heapBlocks).fill(0));
      const words = Array(slots.SYMBOLS).fill(0);
      words[slots.WEIGHTS] = table;
      words[slots.HEAP] = heap;
      words[slots.THREADS] = 1;
      words[slots.ARENA] = reserve(evaluate(program.arena, sizes));
      words[slots.SCRATCH] = reserve(evaluate(program.scratch, sizes));
      const symbols = signature.symbols.map((name) => sizes.get(name));
      const watch = Array(program.watchWords).fill(0); // so nothing interrupts the run
      const frame = putWords([...words, ...symbols, ...inputs.map(put), ...places, ...watch]);
      const failure = exports.run(frame);
      if (failure) throw new Error(program.failures[failure - 1] ?? "there is not enough memory");

      signature.symbols.forEach((name, i) => sizes.set(name, wordAt(frame, slots.SYMBOLS + i)));
      signature.lateOutputs.forEach((number, block) => {
        outputs[number] = newTensor(signature.outputs[number], sizes);
        places[number] = wordAt(heap, 2 * block);
      });
      outputs.forEach(({ data }, i) => bytesOf(data).set(bytesAt(places[i], data.byteLength)));
      return outputs;
    },

    dispose() {
      exports = null;
    },
  };
}
