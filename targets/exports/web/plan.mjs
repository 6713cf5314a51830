// Following a launch plan on a device whose memory holds 32-bit words.
//
// A place's memory is a number: the inputs count from 1, the outputs and the weights follow, and
// the blocks of the heap count down from -1. A session's block is a memory too. A device has:
//   compile(name, source)   reserve(memory, bytes, keeps)   write(memory, words)   free(memory)
//   launch(step, memories, numbers, blocks)   copy(source, target, offset, bytes)
//   copyRows(source, target, pieces, bytes, sourceStride, targetStride)
//   read(memory, words), which fills the array by the time that   finish()   has resolved

import { TYPES, count, evaluate, holds, newTensor, shapeAt } from "./tensors.mjs";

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

const widthOf = (element) => Math.max(TYPES[element][1].BYTES_PER_ELEMENT, 4);

export function onDevice({ signature, steps }, device) {
  const firstOutput = 1 + signature.inputs.length;
  let checks = [];
  const lent = new Map(); // the sessions' blocks that are inputs and outputs of this run
  const memoryAt = (memory) => lent.get(memory) ?? memory;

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
      const memories = step.buffers.map(({ memory }) => memoryAt(memory));
      if (blocks) device.launch(step, memories, step.given.map((name) => sizes.get(name)), blocks);
    },
    Reserve({ memory, size, keeps }, sizes) {
      device.reserve(memory, Math.max(evaluate(size, sizes), 0), keeps);
    },
    Copy({ source, target, size }, sizes) {
      const bytes = evaluate(size, sizes);
      const [from, to] = [memoryAt(source.memory), memoryAt(target.memory)];
      if (bytes > 0) device.copy(from, to, evaluate(target.offset, sizes), bytes);
    },
    Check({ flag, message }) {
      checks.push({ flag: new Int32Array(1), message });
      device.read(memoryAt(flag.memory), checks.at(-1).flag);
    },
    async Require({ conditions, message }, sizes) {
      if (holds(conditions, sizes)) return;
      await wait(); // an earlier check comes first
      throw new Error(message);
    },
    async Bind({ symbols, source, message }, sizes) {
      const values = Array.isArray(source)
        ? source.map((each) => evaluate(each, sizes))
        : await readSizes(memoryAt(source.memory), symbols.length, message);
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

  /** Gives a function that completes the array, once the device has been waited for. */
  function download(memory, data) {
    const words = wordsOf(data);
    if (words.length) device.read(memory, words);
    return () => data.BYTES_PER_ELEMENT < 4 && data.set(words);
  }

  async function run(inputs, sizes, targets) {
    inputs.forEach((input, i) => (ArrayBuffer.isView(input) ? upload(1 + i, input) : lent.set(1 + i, input)));
    const blockFor = (i, shape) => ({ block: targets.get(i)(shape), shape });
    const outputs = signature.outputs.map((spec, i) => {
      const shape = shapeAt(spec, sizes);
      const isHeld = targets.has(i) && !signature.lateOutputs.includes(i);
      const tensor = isHeld ? blockFor(i, shape) : newTensor(spec, sizes);
      if (isHeld) lent.set(firstOutput + i, tensor.block);
      else device.reserve(firstOutput + i, count(shape) * widthOf(spec.element), false);
      if (signature.updated.includes(spec.name)) upload(memoryAt(firstOutput + i), newTensor(spec, sizes).data);
      return tensor;
    });
    await follow(steps, sizes);
    const arrivals = signature.outputs.map((spec, i) => {
      const heap = signature.lateOutputs.indexOf(i);
      if (heap >= 0) outputs[i] = targets.has(i) ? blockFor(i, shapeAt(spec, sizes)) : newTensor(spec, sizes);
      const { data, block } = outputs[i];
      if (heap >= 0 && block?.length) device.copyRows(-1 - heap, block, 1, block.bytes, 0, 0);
      return data && download(heap >= 0 ? -1 - heap : firstOutput + i, data);
    });
    await wait();
    arrivals.forEach((arrive) => arrive?.());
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

    async run(inputs, sizes, targets = new Map()) {
      try {
        return await run(inputs, sizes, targets);
      } catch (error) {
        await wait().catch(() => {}); // leaves nothing behind for the next run
        checks = [];
        throw error;
      } finally {
        lent.clear();
      }
    },

    allocate(element, length) {
      const block = { element, length, bytes: length * widthOf(element) };
      device.reserve(block, block.bytes, false);
      return block;
    },

    free: (block) => device.free(block),
    write: upload,
    settle: wait,

    async read(block) {
      const data = new TYPES[block.element][1](block.length);
      const arrive = download(block, data);
      await wait();
      arrive();
      return data;
    },

    copyRows(source, target, pieces, length) {
      const bytes = length * widthOf(source.element);
      device.copyRows(source, target, pieces, bytes, source.bytes / pieces, target.bytes / pieces);
    },

    dispose: () => device.dispose(),
  };
}
