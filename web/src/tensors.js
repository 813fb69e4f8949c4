// From the forms in which a caller may give a tensor to one form, which has been checked.

import { PumiceError } from "./errors.js";
import { MAX_RANK } from "./structs.js";

/**
 * @typedef {import("./api").DType} DType
 * @typedef {import("./api").ValueInfo} ValueInfo
 * @typedef {{dtype: DType, shape: number[]}} Layout
 * @typedef {{buffer: GPUBuffer, offset: number}} Place
 */

/** The array of each `pum_dtype`, in its order. Floats of 16 bits travel as their bits. */
const ARRAYS = {
    float32: Float32Array,
    float16: Uint16Array,
    int32: Int32Array,
    int8: Int8Array,
    bool: Uint8Array,
    uint8: Uint8Array,
    int16: Int16Array,
    uint16: Uint16Array,
    uint32: Uint32Array,
    int64: BigInt64Array,
    uint64: BigUint64Array,
    bfloat16: Uint16Array,
    float64: Float64Array,
};
export const DTYPES = /** @type {DType[]} */ (Object.keys(ARRAYS));

/** @param {readonly number[]} shape */
const countOf = (shape) => shape.reduce((product, size) => product * size, 1);

/** @param {Layout} layout */
export function bytesOf({ dtype, shape }) {
    return countOf(shape) * ARRAYS[dtype].BYTES_PER_ELEMENT;
}

/**
 * The first fields of a pum_tensor or a pum_array.
 * @param {Layout} layout
 */
export function toC({ dtype, shape }) {
    return { dtype: DTYPES.indexOf(dtype), rank: shape.length, shape };
}

/** @param {{dtype: number, rank: number, shape: number[]}} fields @returns {Layout} */
export function fromC({ dtype, rank, shape }) {
    return { dtype: DTYPES[dtype], shape: shape.slice(0, rank) };
}

/**
 * A copy of what lies in the module's memory.
 *
 * @param {import("./memory.js").Memory} memory
 * @param {Layout} layout
 * @param {number} at
 */
export function download(memory, layout, at) {
    const { buffer } = memory.bytes(at, bytesOf(layout)).slice();
    return { ...layout, data: new ARRAYS[layout.dtype](buffer) };
}

/** @param {unknown} value @returns {value is GPUBuffer} */
function isBuffer(value) {
    return typeof GPUBuffer !== "undefined" && value instanceof GPUBuffer;
}

/** @param {string} subject @param {string} fault */
function refuse(subject, fault) {
    return new PumiceError("BAD_INPUT", `${subject} ${fault}`);
}

/**
 * An array that can hold the type that is wanted has it. Any other has its own.
 *
 * @param {ArrayBufferView} data
 * @param {DType | undefined} wanted
 */
function dtypeOf(data, wanted) {
    const kind = /** @type {Uint8Array} */ (data)[Symbol.toStringTag] ?? "";
    const own = kind.replace(/Big|Clamped|Array/g, "").toLowerCase();
    if (wanted && ARRAYS[wanted]?.name === kind.replace("Clamped", "")) return wanted;
    return DTYPES.find((dtype) => dtype === own);
}

/**
 * The model's shape, in which `count` may decide one free dimension.
 *
 * @param {string} subject
 * @param {ValueInfo | undefined} info
 * @param {number} [count]
 */
function defaultShape(subject, info, count) {
    const free = info?.shape?.filter((size) => size < 0).length;
    if (!info?.shape || free === undefined || free > (count === undefined ? 0 : 1))
        throw refuse(subject, "needs a `shape`, since the model does not fix it");
    const rest = countOf(info.shape.filter((size) => size >= 0));
    return info.shape.map((size) => (size < 0 ? Math.ceil((count ?? 0) / (rest || 1)) : size));
}

/** @param {string} subject @param {ArrayLike<number>} given */
function checkShape(subject, given) {
    const shape = Array.from(given);
    const valid = shape.every((size) => Number.isSafeInteger(size) && size >= 0);
    if (!valid || shape.length > MAX_RANK || given.length === undefined)
        throw refuse(subject, `has the shape [${given}]; give up to ${MAX_RANK} whole numbers`);
    return shape;
}

/**
 * The type and the shape of an input, which need not lie anywhere.
 *
 * @param {string} name
 * @param {any} given
 * @param {ValueInfo | undefined} info
 * @returns {Layout & {data?: ArrayBufferView}}
 */
export function parseLayout(name, given, info) {
    const subject = `input "${name}"`;
    /** @type {{data?: Uint8Array, shape?: number[], dtype?: DType}} */
    const fields = ArrayBuffer.isView(given) ? { data: given } : (given ?? {});
    const { data, shape, dtype: stated } = fields;
    if (stated !== undefined && !DTYPES.includes(stated))
        throw refuse(subject, `has the type ${stated}; there are ${DTYPES.join(", ")}`);
    const wanted = stated ?? info?.dtype;
    const dtype = data ? ArrayBuffer.isView(data) && dtypeOf(data, wanted) : (wanted ?? "float32");
    if (!dtype) throw refuse(subject, "must have a typed array as its `data`");
    if (stated && dtype !== stated)
        throw refuse(subject, `is to be ${stated}, so its data must be a ${ARRAYS[stated].name}`);

    const sizes = shape ? checkShape(subject, shape) : defaultShape(subject, info, data?.length);
    if (data && data.length !== countOf(sizes))
        throw refuse(
            subject,
            `has ${data.length} elements, and the shape [${sizes}] has ${countOf(sizes)}`,
        );
    return { dtype, shape: sizes, data };
}

/**
 * Where a tensor lies on the device, if it does.
 *
 * @param {string} subject
 * @param {any} given
 * @returns {Place | undefined}
 */
export function parsePlace(subject, given) {
    const { buffer, offset = 0 } = isBuffer(given) ? { buffer: given } : (given ?? {});
    if (!isBuffer(buffer)) return undefined;
    if (!Number.isSafeInteger(offset) || offset < 0 || offset % 4)
        throw refuse(subject, `has the offset ${offset}; give a multiple of 4 bytes`);
    return { buffer, offset };
}

/**
 * @typedef {Layout & {name: string, data: number, place?: Place}} Feed  `data` is an address.
 */

/**
 * Copies what lies on the host into the scope.
 *
 * @param {import("./memory.js").Scope} scope
 * @param {string} name
 * @param {unknown} given
 * @param {ValueInfo | undefined} info
 * @returns {Feed}
 */
export function parseInput(scope, name, given, info) {
    const subject = `input "${name}"`;
    const place = parsePlace(subject, given);
    if (!place && !ArrayBuffer.isView(given) && !(/** @type {any} */ (given)?.data))
        throw refuse(subject, "must be a typed array or a GPUBuffer, or have `data` or a `buffer`");
    const { dtype, shape, data } = parseLayout(name, given, info);
    if (place || !data) return { name, dtype, shape, place, data: 0 };
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    // The library takes only 1 for true, and a mask from a canvas has 255.
    const plain = dtype === "bool" ? bytes.map((byte) => Math.min(byte, 1)) : bytes;
    return { name, dtype, shape, data: scope.copy(plain) };
}
