// Running WebAssembly. Its memory has the weights, then the sessions' blocks, and then what a run
// needs, which is handed out in order, and taken back before the next.

import { TYPES, bytesOf, evaluate, newTensor, shapeAt } from "./tensors.mjs";

// A module with one SIMD instruction.
const SIMD = [
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 8, 1, 6, 0, 65, 0, 253, 15, 11,
];

export async function wasm(program) {
  if (!globalThis.WebAssembly?.validate(new Uint8Array(SIMD))) {
    throw new Error("there is no WebAssembly with SIMD");
  }
  let exports, table, mark;
  const blocks = []; // in the order of their addresses
  const endOf = (block) => (block ? block.address + 64 * Math.ceil(block.bytes / 64) : mark);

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

    /** In the first gap that is large enough. */
    allocate(element, length) {
      const Elements = TYPES[element][1];
      const bytes = length * Elements.BYTES_PER_ELEMENT;
      let place = blocks.findIndex(({ address }, i) => address - endOf(blocks[i - 1]) >= bytes);
      if (place < 0) {
        place = blocks.length;
        exports.release(endOf(blocks.at(-1)));
        reserve(bytes);
      }
      blocks.splice(place, 0, { Elements, length, bytes, address: endOf(blocks[place - 1]) });
      return blocks[place];
    },

    free: (block) => blocks.splice(blocks.indexOf(block), 1),
    write: ({ address, bytes }, array) => bytesAt(address, bytes).set(bytesOf(array)),
    read: ({ Elements, address, bytes }) => new Elements(bytesAt(address, bytes).slice().buffer),
    settle() {},

    copyRows(source, target, pieces, length) {
      const [all, bytes] = [bytesAt(0), length * source.Elements.BYTES_PER_ELEMENT];
      for (let piece = 0; piece < pieces; piece++) {
        const from = source.address + piece * (source.bytes / pieces);
        all.copyWithin(target.address + piece * (target.bytes / pieces), from, from + bytes);
      }
    },

    run(inputs, sizes, targets = new Map()) {
      const { signature, slots } = program;
      const outputs = signature.outputs.map((spec, i) => {
        if (!targets.has(i) || signature.lateOutputs.includes(i)) return newTensor(spec, sizes);
        const shape = shapeAt(spec, sizes);
        const block = targets.get(i)(shape);
        if (signature.updated.includes(spec.name)) bytesAt(block.address, block.bytes).fill(0);
        return { block, shape };
      });
      exports.release(endOf(blocks.at(-1)));
      const places = outputs.map(({ data, block }) => block?.address ?? put(data));
      const given = inputs.map((input) => input.address ?? put(input));
      const heap = putWords(Array(2 * program.heapBlocks).fill(0));
      const words = Array(slots.SYMBOLS).fill(0);
      words[slots.WEIGHTS] = table;
      words[slots.HEAP] = heap;
      words[slots.THREADS] = 1;
      words[slots.ARENA] = reserve(evaluate(program.arena, sizes));
      words[slots.SCRATCH] = reserve(evaluate(program.scratch, sizes));
      const symbols = signature.symbols.map((name) => sizes.get(name));
      const watch = Array(program.watchWords).fill(0); // so nothing interrupts the run
      const frame = putWords([...words, ...symbols, ...given, ...places, ...watch]);
      const failure = exports.run(frame);
      if (failure) throw new Error(program.failures[failure - 1] ?? "there is not enough memory");

      signature.symbols.forEach((name, i) => sizes.set(name, wordAt(frame, slots.SYMBOLS + i)));
      signature.lateOutputs.forEach((number, block) => {
        outputs[number] = newTensor(signature.outputs[number], sizes);
        places[number] = wordAt(heap, 2 * block);
      });
      outputs.forEach(({ data }, i) => data && bytesOf(data).set(bytesAt(places[i], data.byteLength)));
      // A new block may lie where the run's memory did, so that has been copied out first.
      return outputs.map((tensor, i) => {
        if (tensor.block || !targets.has(i)) return tensor;
        const block = targets.get(i)(tensor.shape);
        this.write(block, tensor.data);
        return { block, shape: tensor.shape };
      });
    },

    dispose() {
      exports = null;
    },
  };
}
