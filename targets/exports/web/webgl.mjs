// WebGL 2 as a device for launch plans. A launch draws one triangle over its result's texture.
//
// A texture's words lie row by row, four to a texel or one, and its width is a power of two. Only
// the kernel that writes a block of memory knows which format it needs, so textures are made then.

import { onDevice } from "./plan.mjs";
import { bytesOf } from "./tensors.mjs";

const TRIANGLE = `#version 300 es
void main() { gl_Position = vec4((gl_VertexID & 1) * 4 - 1, (gl_VertexID & 2) * 2 - 1, 0, 1); }`;

export async function webgl(program) {
  const canvas = globalThis.OffscreenCanvas
    ? new OffscreenCanvas(1, 1)
    : globalThis.document?.createElement("canvas");
  const gl = canvas?.getContext("webgl2", { antialias: false, powerPreference: "high-performance" });
  if (!gl?.getExtension("EXT_color_buffer_float")) {
    throw new Error("there is no WebGL 2 that draws to float textures");
  }
  const floats = { Words: Float32Array, layout: gl.RGBA, type: gl.FLOAT };
  const integers = { Words: Int32Array, layout: gl.RGBA_INTEGER, type: gl.INT };
  // By the type of a shader's output.
  const formats = {
    vec4: { ...floats, channels: 4, storage: gl.RGBA32F },
    float: { ...floats, channels: 1, storage: gl.R32F },
    ivec4: { ...integers, channels: 4, storage: gl.RGBA32I },
    int: { ...integers, channels: 1, storage: gl.R32I },
  };
  const [kernels, memories] = [new Map(), new Map()];
  const mostSide = gl.getParameter(gl.MAX_TEXTURE_SIZE);
  gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
  gl.disable(gl.DITHER);

  /** A texture of the memory's that has the format and the room. It becomes the current one. */
  function textureFor(memory, format, texels) {
    const block = memories.get(memory);
    let texture = block.textures.get(format);
    if (!(texture?.room >= texels)) {
      gl.deleteTexture(texture?.handle ?? null);
      const shift = Math.ceil(Math.log2(Math.max(texels, 1)) / 2);
      const [width, height] = [2 ** shift, Math.ceil(Math.max(texels, 1) / 2 ** shift)];
      if (width > mostSide) {
        throw new Error(`a tensor has ${texels} texels; this device's limit is ${mostSide ** 2}`);
      }
      texture = { handle: gl.createTexture(), format, shift, width, room: width * height };
      gl.bindTexture(gl.TEXTURE_2D, texture.handle);
      gl.texStorage2D(gl.TEXTURE_2D, 1, format.storage, width, height);
      for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) {
        gl.texParameteri(gl.TEXTURE_2D, filter, gl.NEAREST);
      }
      block.textures.set(format, texture);
    }
    return (block.current = texture);
  }

  function drawTo(texture) {
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture.handle, 0);
  }

  function write(memory, words) {
    const format = words[Symbol.toStringTag] === "Float32Array" ? formats.vec4 : formats.ivec4;
    const { handle, width } = textureFor(memory, format, Math.ceil(words.length / 4));
    const rows = Math.ceil(words.length / 4 / width);
    const padded = new format.Words(4 * width * rows);
    bytesOf(padded).set(bytesOf(words));
    gl.bindTexture(gl.TEXTURE_2D, handle);
    gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, width, rows, format.layout, format.type, padded);
  }

  /** The first words of the memory, in the type that they were written in. */
  function fetchWords(memory, length) {
    const texture = memories.get(memory).current;
    const { format, width } = texture;
    const rows = Math.min(Math.ceil(length / 4 / width), texture.room / width);
    const words = new format.Words(Math.max(4 * width * rows, length));
    drawTo(texture);
    gl.readPixels(0, 0, width, rows, format.layout, format.type, words);
    return words.subarray(0, length);
  }

  function shader(type, source) {
    const made = gl.createShader(type);
    gl.shaderSource(made, source);
    gl.compileShader(made);
    return made;
  }
  const triangle = shader(gl.VERTEX_SHADER, TRIANGLE);

  return onDevice(program, {
    async compile(name, source) {
      const [linked, fragment] = [gl.createProgram(), shader(gl.FRAGMENT_SHADER, source)];
      [triangle, fragment].forEach((each) => gl.attachShader(linked, each));
      gl.linkProgram(linked);
      await null; // all are started before one is waited for
      if (!gl.getProgramParameter(linked, gl.LINK_STATUS)) {
        const log = gl.getShaderInfoLog(fragment) || gl.getProgramInfoLog(linked);
        throw new Error(`the kernel ${name}: ${log}`);
      }
      const [, type, result] = source.match(/^out (\w+) a(\d+);$/m);
      const places = new Map();
      const place = (key) => places.get(key) ?? places.set(key, gl.getUniformLocation(linked, key)).get(key);
      kernels.set(name, { linked, place, format: formats[type], result: Number(result) });
    },

    reserve(memory, bytes) {
      if (!memories.has(memory)) memories.set(memory, { textures: new Map() });
      memories.get(memory).bytes = bytes;
    },

    free(memory) {
      memories.get(memory).textures.forEach(({ handle }) => gl.deleteTexture(handle));
      memories.delete(memory);
    },

    write,

    launch(step, own, numbers, blocks) {
      const { linked, place, format, result } = kernels.get(step.kernel);
      // What holds no elements was never written, and its block may hold another type.
      const textures = own.map((memory, i) => {
        if (i === result) return textureFor(memory, format, blocks);
        return memories.get(memory).bytes ? memories.get(memory).current : null;
      });
      gl.useProgram(linked);
      textures.forEach((texture, i) => {
        gl.activeTexture(gl.TEXTURE0 + i);
        gl.bindTexture(gl.TEXTURE_2D, i === result ? null : (texture?.handle ?? null));
        if (i !== result) gl.uniform1i(place(`a${i}`), i);
        gl.uniform1i(place(`a${i}_shift`), texture?.shift ?? 0);
      });
      if (numbers.length) gl.uniform1iv(place("sizes"), numbers);
      drawTo(textures[result]);
      gl.viewport(0, 0, textures[result].width, Math.ceil(blocks / textures[result].width));
      gl.drawArrays(gl.TRIANGLES, 0, 3);
    },

    /** Only branches and loops copy. Textures of different widths can't, so it goes by the host. */
    copy(source, target, offset, bytes) {
      const part = fetchWords(source, bytes / 4);
      const whole = new part.constructor((offset + bytes) / 4);
      if (offset) bytesOf(whole).set(bytesOf(fetchWords(target, offset / 4)));
      bytesOf(whole).set(bytesOf(part), offset);
      write(target, whole);
    },

    copyRows(source, target, pieces, bytes, sourceStride, targetStride) {
      const words = fetchWords(source, ((pieces - 1) * sourceStride + bytes) / 4);
      const whole = new words.constructor(memories.get(target).bytes / 4);
      for (let piece = 0; piece < pieces; piece++) {
        const start = piece * sourceStride;
        bytesOf(whole).set(bytesOf(words).subarray(start, start + bytes), piece * targetStride);
      }
      write(target, whole);
    },

    read(memory, words) {
      bytesOf(words).set(bytesOf(fetchWords(memory, words.length)));
    },

    async finish() {
      const error = gl.getError();
      if (gl.isContextLost()) throw new Error("WebGL has lost its context: load the model again");
      if (error) throw new Error(`WebGL reports the error 0x${error.toString(16)}`);
    },

    dispose: () => gl.getExtension("WEBGL_lose_context")?.loseContext(),
  });
}
