// WebGPU as a device for launch plans. Commands are collected, and submitted together.

import { onDevice } from "./plan.mjs";
import { bytesOf } from "./tensors.mjs";

const MAX_GROUPS = 65535;
const ERRORS = ["validation", "out-of-memory"];

export async function webgpu(program) {
  const adapter = await globalThis.navigator?.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("there is no WebGPU adapter");
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  const device = await adapter.requestDevice({
    requiredFeatures: adapter.features.has("subgroups") ? ["subgroups"] : [],
    requiredLimits: { maxBufferSize, maxStorageBufferBindingSize },
  });
  const { STORAGE, UNIFORM, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  const [pipelines, buffers, groups] = [new Map(), new Map(), new Map()];
  let [encoder, pass, reads, garbage] = [null, null, [], []];

  const watchErrors = () => ERRORS.forEach((kind) => device.pushErrorScope(kind));

  function commands() {
    pass?.end();
    pass = null;
    return (encoder ??= device.createCommandEncoder());
  }

  function submit() {
    if (encoder) device.queue.submit([commands().finish()]);
    encoder = null;
  }

  /** The one from the step's last launch, if that had the same buffers and sizes. */
  function groupFor(step, memories, numbers) {
    const own = memories.map((memory) => buffers.get(memory));
    const [key, last] = [[...own, ...numbers], groups.get(step)];
    if (last?.key.every((each, i) => each === key[i])) return last.group;
    if (last?.sizes) garbage.push(last.sizes);
    let sizes;
    if (numbers.length) {
      const size = 16 * Math.ceil(numbers.length / 4);
      own.push((sizes = device.createBuffer({ size, usage: UNIFORM | COPY_DST })));
      device.queue.writeBuffer(sizes, 0, new Int32Array(numbers));
    }
    const group = device.createBindGroup({
      layout: pipelines.get(step.kernel).getBindGroupLayout(0),
      entries: own.map((buffer, binding) => ({ binding, resource: { buffer } })),
    });
    groups.set(step, { key, group, sizes });
    return group;
  }

  watchErrors();
  return onDevice(program, {
    async compile(name, code) {
      const module = device.createShaderModule({ code });
      const { messages } = await module.getCompilationInfo();
      const error = messages.find(({ type }) => type === "error");
      if (error) throw new Error(`the kernel ${name}, line ${error.lineNum}: ${error.message}`);
      const compute = { module, entryPoint: `stair_${name}` };
      pipelines.set(name, await device.createComputePipelineAsync({ layout: "auto", compute }));
    },

    reserve(memory, bytes, keeps) {
      const [old, limit] = [buffers.get(memory), Math.min(maxBufferSize, maxStorageBufferBindingSize)];
      const most = limit - (limit % 16);
      if (old?.size >= bytes) return;
      if (bytes > most) throw new Error(`a tensor has ${bytes} bytes; this device's limit is ${most}`);
      const wanted = keeps ? Math.min(2 * bytes, most) : bytes;
      const size = Math.max(16 * Math.ceil(wanted / 16), 16);  // a kernel may see an array of vec4
      buffers.set(memory, device.createBuffer({ size, usage: STORAGE | COPY_SRC | COPY_DST }));
      if (old && keeps) commands().copyBufferToBuffer(old, 0, buffers.get(memory), 0, old.size);
      if (old) garbage.push(old);
    },

    free(memory) {
      garbage.push(buffers.get(memory));
      buffers.delete(memory);
    },

    write(memory, words) {
      submit(); // or the write would overtake them
      device.queue.writeBuffer(buffers.get(memory), 0, words);
    },

    launch(step, memories, numbers, blocks) {
      pass ??= commands().beginComputePass();
      pass.setPipeline(pipelines.get(step.kernel));
      pass.setBindGroup(0, groupFor(step, memories, numbers));
      pass.dispatchWorkgroups(Math.min(blocks, MAX_GROUPS), Math.ceil(blocks / MAX_GROUPS));
    },

    copy(source, target, offset, bytes) {
      commands().copyBufferToBuffer(buffers.get(source), 0, buffers.get(target), offset, bytes);
    },

    copyRows(source, target, pieces, bytes, sourceStride, targetStride) {
      const [from, to] = [buffers.get(source), buffers.get(target)];
      for (let piece = 0; piece < pieces; piece++) {
        commands().copyBufferToBuffer(from, piece * sourceStride, to, piece * targetStride, bytes);
      }
    },

    read(memory, words) {
      const staging = device.createBuffer({ size: words.byteLength, usage: MAP_READ | COPY_DST });
      commands().copyBufferToBuffer(buffers.get(memory), 0, staging, 0, words.byteLength);
      reads.push({ staging, words });
      garbage.push(staging);
    },

    async finish() {
      submit();
      const [pending, unused] = [reads.splice(0), garbage.splice(0)];
      const errors = Promise.all(ERRORS.map(() => device.popErrorScope()));
      watchErrors();
      const copies = pending.map(async ({ staging, words }) => {
        await staging.mapAsync(GPUMapMode.READ);
        bytesOf(words).set(new Uint8Array(staging.getMappedRange()));
      });
      const failed = (await Promise.allSettled(copies)).find((each) => each.reason)?.reason;
      unused.forEach((buffer) => buffer.destroy());
      const error = (await errors).find(Boolean) ?? failed;
      if (error) throw new Error(`WebGPU: ${error.message}`);
    },

    dispose: () => device.destroy(),
  });
}
