// Fetching a model's files, in a browser or in Node.

import { TYPES } from "./tensors.mjs";

/** The bytes of each file. `onProgress` hears of them as they come. */
export function fetchAll(files, base, onProgress) {
  const total = files.reduce((sum, file) => sum + file.size, 0);
  let loaded = 0;
  const report = (bytes) => onProgress?.({ loaded: (loaded += bytes), total });
  return Promise.all(files.map((file) => fetchOne(new URL(file.name, base), file, report)));
}

async function fetchOne(url, file, report) {
  const bytes = new Uint8Array(file.size);
  let size = 0;
  try {
    for await (const chunk of chunksOf(url)) {
      if (size + chunk.length <= file.size) bytes.set(chunk, size);
      size += chunk.length;
      report(chunk.length);
    }
  } catch (cause) {
    throw new Error(`${url} can't be fetched: ${cause.message}`, { cause });
  }
  if (size !== file.size) throw new Error(`${url} has ${size} bytes; this model's has ${file.size}`);
  if (checksum(bytes) !== file.checksum) {
    throw new Error(`${url} is damaged, or belongs to another export`);
  }
  return bytes;
}

async function* chunksOf(url) {
  if (url.protocol === "file:" && globalThis.process?.versions?.node) {
    const name = "node:fs"; // not a literal, which bundlers would try to follow
    const { createReadStream } = await import(/* webpackIgnore: true */ /* @vite-ignore */ name);
    return yield* createReadStream(url, { highWaterMark: 1 << 22 });
  }
  const response = await fetch(url);
  if (!response.ok) throw new Error(`status ${response.status}${response.status === 404 ? ", the file is missing" : ""}`);
  const reader = response.body.getReader();
  for (let part; !(part = await reader.read()).done; ) yield part.value;
}

/** Fletcher's two sums, over 32-bit words. A page without HTTPS has no `crypto.subtle`. */
function checksum(bytes) {
  const words = new Int32Array(bytes.buffer, 0, Math.floor(bytes.length / 4));
  let [sum, sums] = [0, 0];
  for (let i = 0; i < words.length; i++) sums = (sums + (sum = (sum + words[i]) | 0)) | 0;
  const last = bytes.subarray(4 * words.length).reduceRight((word, byte) => (word << 8) | byte, 0);
  if (bytes.length % 4) sums += sum += last;
  return `${sum >>> 0}-${sums >>> 0}`;
}

/** One weight after the other, so that only one that was halved is ever held twice. */
export function* weightsIn(bytes, places) {
  for (const { start, element, length, halved } of places) {
    const stored = new TYPES[halved ? "f16" : element][1](bytes.buffer, start, length);
    yield halved ? doubled(stored) : stored;
  }
}

let halves;

function doubled(stored) {
  halves ??= Float32Array.from({ length: 1 << 16 }, (_, bits) => {
    const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
    const size = exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24;
    return bits >> 15 ? -size : size;
  });
  const floats = new Float32Array(stored.length);
  for (let i = 0; i < stored.length; i++) floats[i] = halves[stored[i]];
  return floats;
}
