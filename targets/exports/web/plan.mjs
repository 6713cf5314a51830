// Following a launch plan on a device whose memory holds 32-bit words.
//
// A place's memory is a number: the inputs count from 1, the outputs and the weights follow, and
// the blocks of the heap count down from -1. A device has:
//   compile(name, source)   reserve(memory, bytes, keeps)   write(memory, words)
//   launch(step, numbers, blocks)   copy(source, target, offset, bytes)
//   read(memory, words), which fills the array by the time that   finish()   has resolved

import { count, evaluate, holds, newTensor } from "./tensors.mjs";

const SIGNED = { 1: Int8Array, 2: Int16Array };
const MOST_ELEMENTS = 2 ** 31 - 2 ** 20;

/** The same memory where it can be. A narrow element takes a word, with its top bit repeated. */
function wordsOf(array) {
  const { buffer, byteOffset, byteLength, length } = array;
  if (array[Symbol.toStringTag] === "Float32Array") return array;
  const Narrow = SIGNED[array.BYTES_PER_ELEMENT];
  if (Narrow) return new Int32Array(new Narrow(buffer, byteOffset, length));
  return new Int32Array(buffer, byteOffset, byteLength / 4);
}

export function onDevice({ signature, steps }, device) {
  const firstOutput = 1 + signature.inputs.length;
  let checks = [];

  function upload(memory, array) {
    const words = wordsOf(array);
    device.reserve(memory, words.byteLength, false);
    if (words.length) device.write(memory, words);
  }

  async function wait() {
    await device.finish();
    const failed = checks.find(({ flag }) => flag[0]);
    checks = [];
    if (failed) throw new Error(failed.message);
  }

  const actions = {
    Launch(step, sizes) {
      const most = Math.max(0, ...step.counts.map((each) => evaluate(each, sizes)));
      if (most > MOST_ELEMENTS) throw new Error(`a tensor or a loop has ${most} elements: too many`);
      const blocks = count(step.blocks.map((each) => Math.max(evaluate(each, sizes), 0)));
      if (blocks) device.launch(step, step.given.map((name) => sizes.get(name)), blocks);
    },
    Reserve({ memory, size, keeps }, sizes) {
      device.reserve(memory, Math.max(evaluate(size, sizes), 0), keeps);
    },
    Copy({ source, target, size }, sizes) {
      const bytes = evaluate(size, sizes);
      if (bytes > 0) device.copy(source.memory, target.memory, evaluate(target.offset, sizes), bytes);
    },
    Check({ flag, message }) {
      checks.push({ flag: new Int32Array(1), message });
      device.read(flag.memory, checks.at(-1).flag);
    },
    async Require({ conditions, message }, sizes) {
      if (holds(conditions, sizes)) return;
      await wait(); // an earlier check comes first
      throw new Error(message);
    },
    async Bind({ symbols, source, message }, sizes) {
      const values = Array.isArray(source)
        ? source.map((each) => evaluate(each, sizes))
        : await readSizes(source.memory, symbols.length, message);
      symbols.forEach((name, i) => sizes.set(name, values[i]));
    },
    async Repeat({ variable, extent, body }, sizes) {
      for (let iteration = 0; iteration < evaluate(extent, sizes); iteration++) {
        await follow(body, sizes.set(variable, iteration));
      }
    },
    async While({ conditions, body }, sizes) {
      while (holds(conditions, sizes)) await follow(body, sizes);
    },
    Branch: (step, sizes) => follow(holds(step.conditions, sizes) ? step.then : step.otherwise, sizes),
  };

  async function readSizes(memory, length, message) {
    const values = new BigUint64Array(length);
    if (length) device.read(memory, wordsOf(values));
    await wait();
    if (values.some((size) => size > 2n ** 48n)) throw new Error(message);
    return Array.from(values, Number);
  }

  async function follow(list, sizes) {
    for (const step of list) {
      const waiting = actions[step.kind](step, sizes);
      if (waiting) await waiting;
    }
  }

  async function run(inputs, sizes) {
    inputs.forEach((array, i) => upload(1 + i, array));
    const outputs = signature.outputs.map((spec, i) => {
      const tensor = newTensor(spec, sizes);
      const { length, BYTES_PER_ELEMENT } = tensor.data;
      if (signature.updated.includes(spec.name)) upload(firstOutput + i, tensor.data);
      else device.reserve(firstOutput + i, length * Math.max(BYTES_PER_ELEMENT, 4), false);
      return tensor;
    });
    await follow(steps, sizes);
    const words = signature.outputs.map((spec, i) => {
      const block = signature.lateOutputs.indexOf(i);
      if (block >= 0) outputs[i] = newTensor(spec, sizes);
      const array = wordsOf(outputs[i].data);
      if (array.length) device.read(block >= 0 ? -1 - block : firstOutput + i, array);
      return array;
    });
    await wait();
    outputs.forEach(({ data }, i) => data.BYTES_PER_ELEMENT < 4 && data.set(words[i]));
    return outputs;
  }

  return {
    async start(code, weights) {
      const [shared, ...kernels] = new TextDecoder().decode(code).split("// kernel ");
      await Promise.all(
        kernels.map((kernel) => {
          const end = kernel.indexOf("\n");
          return device.compile(kernel.slice(0, end), shared + kernel.slice(end));
        }),
      );
      let memory = firstOutput + signature.outputs.length;
      for (const array of weights) upload(memory++, array);
      await wait();
    },

    run: (inputs, sizes) =>
      run(inputs, sizes).catch(async (error) => {
        await wait().catch(() => {}); // leaves nothing behind for the next run
        checks = [];
        throw error;
      }),

    dispose: () => device.dispose(),
  };
}
