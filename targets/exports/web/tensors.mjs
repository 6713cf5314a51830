// Element types, index expressions, and the check of a run's inputs.

export const TYPES = {
  f16: ["float16", Uint16Array],
  bf16: ["bfloat16", Uint16Array],
  f32: ["float32", Float32Array],
  f64: ["float64", Float64Array],
  i8: ["int8", Int8Array],
  i16: ["int16", Int16Array],
  i32: ["int32", Int32Array],
  i64: ["int64", BigInt64Array],
  u8: ["uint8", Uint8Array],
  u16: ["uint16", Uint16Array],
  u32: ["uint32", Uint32Array],
  u64: ["uint64", BigUint64Array],
  bool: ["bool", Uint8Array],
  // Each element of these is in the low bits of its own byte.
  f8e4m3fn: ["float8_e4m3fn", Uint8Array],
  f8e4m3fnuz: ["float8_e4m3fnuz", Uint8Array],
  f8e5m2: ["float8_e5m2", Uint8Array],
  f8e5m2fnuz: ["float8_e5m2fnuz", Uint8Array],
  f8e8m0fnu: ["float8_e8m0fnu", Uint8Array],
  f6e2m3fn: ["float6_e2m3fn", Uint8Array],
  f6e3m2fn: ["float6_e3m2fn", Uint8Array],
  f4e2m1fn: ["float4_e2m1fn", Uint8Array],
  i4: ["int4", Uint8Array],
  u4: ["uint4", Uint8Array],
  i2: ["int2", Uint8Array],
  u2: ["uint2", Uint8Array],
};

const floorQuotient = (x, divisor) => Math.floor(x / Math.max(divisor, 1));
const OPERATIONS = {
  "+": (a, b) => a + b,
  "*": (a, b) => a * b,
  min: (a, b) => Math.min(a, b),
  max: (a, b) => Math.max(a, b),
  floordiv: floorQuotient,
  mod: (x, divisor) => x - floorQuotient(x, divisor) * Math.max(divisor, 1),
};

/** An index is a number, a name in the Map `sizes`, or a list of an operation and its operands. */
export function evaluate(index, sizes) {
  if (typeof index !== "object") return typeof index === "string" ? sizes.get(index) : index;
  const [operation, ...operands] = index;
  return operands.map((each) => evaluate(each, sizes)).reduce(OPERATIONS[operation]);
}

export const holds = (conditions, sizes) => conditions.every((each) => evaluate(each, sizes) >= 0);

export const count = (shape) => shape.reduce((a, b) => a * b, 1);

export const bytesOf = (array) => new Uint8Array(array.buffer, array.byteOffset, array.byteLength);

export const shapeAt = (spec, sizes) => spec.dims.map((dim) => Math.max(evaluate(dim, sizes), 0));

export function newTensor(spec, sizes) {
  const shape = shapeAt(spec, sizes);
  return { data: new TYPES[spec.element][1](count(shape)), shape };
}

export const describe = ({ name, element, shape }) => ({ name, type: TYPES[element][0], shape: [...shape] });

/** A run waits for the last one, and the caller may fill its arrays anew meanwhile. */
export const copied = ({ data, shape }) => ({ data: data.slice(), shape: [...shape] });

/** The tensors for these inputs, in order. */
export function tensorsIn(specs, feeds) {
  const names = specs.map((spec) => spec.name);
  const takes = `the model takes ${JSON.stringify(names)}`;
  for (const name of Object.keys(feeds ?? {})) {
    if (!names.includes(name)) throw new Error(`there is no input "${name}"; ${takes}`);
  }
  return specs.map((spec) => {
    if (!Object.hasOwn(feeds ?? {}, spec.name)) {
      throw new Error(`the input "${spec.name}" is missing; ${takes}`);
    }
    return checked(spec, feeds[spec.name]);
  });
}

/** The size that the shapes of all inputs give each symbol. */
export function sizesFor(signature, shapes) {
  const sizes = new Map(signature.symbols.map((name) => [name, 0]));
  if (signature.seed) sizes.set(signature.seed, Math.floor(Math.random() * 2 ** 30));
  const origins = new Map();
  signature.inputs.forEach((spec, i) => {
    requireShape(spec, shapes[i]);
    spec.dims.forEach((dim, axis) => {
      if (typeof dim !== "string") return;
      const size = shapes[i][axis];
      if (origins.has(dim) && sizes.get(dim) !== size) {
        const has = (name, size) => `the input "${name}" has ${dim.slice(1)} = ${size}`;
        throw new Error(`${has(spec.name, size)}, but ${has(origins.get(dim), sizes.get(dim))}`);
      }
      origins.set(dim, spec.name);
      sizes.set(dim, size);
    });
  });
  for (const { conditions, message } of signature.requirements) {
    if (holds(conditions, sizes)) continue;
    const given = signature.inputs.map(({ name }, i) => `"${name}" is [${shapes[i].join(", ")}]`);
    throw new Error(`${message}, but ${given.join(", ")}`);
  }
  return sizes;
}

function requireShape(spec, shape) {
  const differs = (dim, axis) => typeof dim === "number" && dim !== shape[axis];
  if (shape.length !== spec.dims.length || spec.dims.some(differs)) {
    const expected = `expected [${spec.shape.join(", ")}]`;
    throw new Error(`the input "${spec.name}" has shape [${shape.join(", ")}]; ${expected}`);
  }
}

export function checked(spec, tensor) {
  const { data, shape } = tensor ?? {};
  const fail = (what) => {
    throw new Error(`the input "${spec.name}" ${what}`);
  };
  // By name, since an array from another frame or worker has another class.
  const wanted = TYPES[spec.element][1].name;
  const given = ArrayBuffer.isView(data) ? data[Symbol.toStringTag] : typeof data;
  if (given?.replace("Clamped", "") !== wanted) fail(`needs a ${wanted} as its data, not ${given}`);
  if (!Array.isArray(shape) || !shape.every((size) => Number.isInteger(size) && size >= 0)) {
    fail(`needs a list of whole numbers as its shape; expected [${spec.shape.join(", ")}]`);
  }
  requireShape(spec, shape);
  if (data.length !== count(shape)) {
    fail(`has ${data.length} elements, but its shape [${shape.join(", ")}] has ${count(shape)}`);
  }
  return { data, shape };
}
