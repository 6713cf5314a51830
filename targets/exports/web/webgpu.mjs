// WebGPU as a device for launch plans. Commands are collected, and submitted together.

import { onDevice } from "./plan.mjs";
import { bytesOf } from "./tensors.mjs";

const MAX_GROUPS = 65535;
const [KEPT_GROUPS, LEAST_STAGING] = [8192, 65536];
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
  let [encoder, pass, staging, reads, garbage, made] = [null, null, null, new Map(), [], 0];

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

  /** Bind groups outlive a run, also those of a loop's iterations and of a state's two buffers. */
  function groupFor(step, memories, numbers) {
    const own = memories.map((memory) => buffers.get(memory));
    const key = `${step.kernel} ${own.map((buffer) => buffer.label)} ${numbers}`;
    const kept = groups.get(key) ?? newGroup(step, own, numbers);
    groups.delete(key); // so that the map stays in the order of use
    groups.set(key, kept);
    if (groups.size > KEPT_GROUPS) {
      const [[oldest, { sizes }]] = groups;
      groups.delete(oldest);
      if (sizes) garbage.push(sizes);
    }
    return kept.group;
  }

  function newGroup(step, own, numbers) {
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
    return { group, sizes };
  }

  /** Room in the buffer through which all reads pass. It is kept, and mapped once for each wait. */
  function stagingFor(bytes) {
    if (!(staging?.used + bytes <= staging?.buffer.size)) {
      if (staging) garbage.push(staging.buffer);
      const size = Math.max(Math.min(2 * ((staging?.used ?? 0) + bytes), maxBufferSize), bytes, LEAST_STAGING);
      staging = { buffer: device.createBuffer({ size, usage: MAP_READ | COPY_DST }), used: 0 };
    }
    staging.used += bytes;
    return [staging.buffer, staging.used - bytes];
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
      buffers.set(memory, device.createBuffer({ label: `${made++}`, size, usage: STORAGE | COPY_SRC | COPY_DST }));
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
      const [buffer, offset] = stagingFor(words.byteLength);
      commands().copyBufferToBuffer(buffers.get(memory), 0, buffer, offset, words.byteLength);
      if (!reads.has(buffer)) reads.set(buffer, []);
      reads.get(buffer).push({ offset, words });
    },

    async finish() {
      submit();
      const [pending, unused, mapped] = [[...reads], garbage.splice(0), staging];
      reads.clear();
      staging = null; // no command may use a buffer while it is mapped
      const errors = Promise.all(ERRORS.map(() => device.popErrorScope()));
      watchErrors();
      const copies = pending.map(async ([buffer, parts]) => {
        await buffer.mapAsync(GPUMapMode.READ);
        const bytes = new Uint8Array(buffer.getMappedRange());
        for (const { offset, words } of parts) bytesOf(words).set(bytes.subarray(offset, offset + words.byteLength));
        buffer.unmap();
      });
      const failed = (await Promise.allSettled(copies)).find((each) => each.reason)?.reason;
      if (mapped && staging) unused.push(mapped.buffer);
      else if (mapped) staging = { buffer: mapped.buffer, used: 0 };
      unused.forEach((buffer) => buffer.destroy());
      const error = (await errors).find(Boolean) ?? failed;
      if (error) throw new Error(`WebGPU: ${error.message}`);
    },

    dispose: () => device.destroy(),
  });
}
