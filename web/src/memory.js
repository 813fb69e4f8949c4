// C values in the module's memory. A type is laid out as wasm32 does it, and reads and writes
// plain JavaScript values. No view of the memory is kept, since growing it detaches them all.

import { PumiceError } from "./errors.js";

/**
 * @template T
 * @typedef {object} Type
 * @property {number} size
 * @property {number} alignment
 * @property {(memory: Memory, at: number) => T} read
 * @property {(scope: Scope, at: number, value: T) => void} write
 */

const decoder = new TextDecoder();
const encoder = new TextEncoder();

export class Memory {
    #exports;
    #view;

    /** @param {import("./core.js").Exports} exports */
    constructor(exports) {
        this.#exports = exports;
        this.#view = new DataView(exports.memory.buffer);
    }

    get view() {
        const { buffer } = this.#exports.memory;
        return this.#view.buffer === buffer ? this.#view : (this.#view = new DataView(buffer));
    }

    // Addresses from 2 GiB on come out of WebAssembly as negative numbers, hence each `>>> 0`.

    /**
     * Valid until the module is next called.
     * @param {number} at
     * @param {number} [size]
     */
    bytes(at, size) {
        return new Uint8Array(this.#exports.memory.buffer, at >>> 0, size);
    }

    /** @param {number} at */
    text(at) {
        const rest = this.bytes(at);
        return at ? decoder.decode(rest.subarray(0, rest.indexOf(0))) : "";
    }

    /** @template T @param {Type<T>} type @param {number} at */
    read(type, at) {
        return type.read(this, at >>> 0);
    }

    /** @template T @param {Type<T>} type @param {number} at @param {T} value  Without texts. */
    write(type, at, value) {
        type.write(new Scope(this), at >>> 0, value);
    }

    /** @param {number} size */
    allocate(size) {
        const at = size < 2 ** 32 ? this.#exports.malloc(Math.max(size, 1)) >>> 0 : 0;
        if (!at)
            throw new PumiceError("NO_MEMORY", `WebAssembly has no room for ${size} more bytes`);
        return at;
    }

    /** @param {number} at */
    free(at) {
        this.#exports.free(at);
    }
}

/** Allocations that are freed together. */
export class Scope {
    /** @type {number[]} */
    #blocks = [];

    /** @param {Memory} memory */
    constructor(memory) {
        this.memory = memory;
    }

    /** @param {number} size */
    allocate(size) {
        const at = this.memory.allocate(size);
        this.#blocks.push(at);
        return at;
    }

    /** @param {Uint8Array} bytes */
    copy(bytes) {
        const at = this.allocate(bytes.length);
        this.memory.bytes(at).set(bytes);
        return at;
    }

    /** @param {string} text */
    text(text) {
        return this.copy(encoder.encode(`${text}\0`));
    }

    /**
     * What `value` leaves out is zero.
     * @template T
     * @param {Type<T>} type
     * @param {T} [value]
     */
    put(type, value) {
        const at = this.allocate(type.size);
        this.memory.bytes(at, type.size).fill(0);
        if (value !== undefined) type.write(this, at, value);
        return at;
    }

    /** @template T @param {Type<T>} type @param {T[]} values */
    putAll(type, values) {
        return this.put(array(type, values.length), values);
    }

    release() {
        for (const at of this.#blocks.splice(0)) this.memory.free(at);
    }
}

/**
 * @template T
 * @param {number} size
 * @param {(view: DataView, at: number) => T} get
 * @param {(view: DataView, at: number, value: T) => void} set
 * @returns {Type<T>}
 */
function scalar(size, get, set) {
    return {
        size,
        alignment: size,
        read: (memory, at) => get(memory.view, at),
        write: (scope, at, value) => set(scope.memory.view, at, value),
    };
}

export const bool = scalar(
    1,
    (view, at) => view.getUint8(at) !== 0,
    (view, at, value) => view.setUint8(at, Number(value)),
);

export const int = scalar(
    4,
    (view, at) => view.getInt32(at, true),
    (view, at, value) => view.setInt32(at, value, true),
);

/** A pointer, a size_t or a uint32_t. */
export const word = scalar(
    4,
    (view, at) => view.getUint32(at, true),
    (view, at, value) => view.setUint32(at, value, true),
);

export const int64 = scalar(
    8,
    (view, at) => Number(view.getBigInt64(at, true)),
    (view, at, value) => view.setBigInt64(at, BigInt(value), true),
);

export const double = scalar(
    8,
    (view, at) => view.getFloat64(at, true),
    (view, at, value) => view.setFloat64(at, value, true),
);

/**
 * A pointer to a string, which writing allocates.
 * @type {Type<string>}
 */
export const text = {
    ...word,
    read: (memory, at) => memory.text(word.read(memory, at)),
    write: (scope, at, value) => word.write(scope, at, scope.text(value)),
};

/**
 * A string in place, which is cut to fit.
 * @param {number} size
 * @returns {Type<string>}
 */
export function chars(size) {
    return {
        size,
        alignment: 1,
        read: (memory, at) => memory.text(at),
        write({ memory }, at, value) {
            const { written = 0 } = encoder.encodeInto(value, memory.bytes(at, size - 1));
            memory.view.setUint8(at + written, 0);
        },
    };
}

/** @template T @param {Type<T>} type @param {number} length @returns {Type<T[]>} */
export function array(type, length) {
    return {
        size: type.size * length,
        alignment: type.alignment,
        read: (memory, at) =>
            Array.from({ length }, (_, i) => type.read(memory, at + i * type.size)),
        write: (scope, at, values) =>
            values.forEach((value, i) => type.write(scope, at + i * type.size, value)),
    };
}

/**
 * Its fields come in the order of `types`.
 *
 * @template {Record<string, Type<any>>} F
 * @param {F} types
 * @returns {Type<{[K in keyof F]: ReturnType<F[K]["read"]>}>}
 */
export function struct(types) {
    const alignment = Math.max(...Object.values(types).map((type) => type.alignment));
    let end = 0;
    const fields = Object.entries(types).map(([name, type]) => {
        const offset = Math.ceil(end / type.alignment) * type.alignment;
        end = offset + type.size;
        return { name, type, offset };
    });
    return {
        size: Math.ceil(end / alignment) * alignment,
        alignment,
        read(memory, at) {
            /** @type {any} */
            const value = {};
            for (const { name, type, offset } of fields)
                value[name] = type.read(memory, at + offset);
            return value;
        },
        write(scope, at, value) {
            for (const { name, type, offset } of fields)
                if (value[name] !== undefined) type.write(scope, at + offset, value[name]);
        },
    };
}

/**
 * A struct that is only written, and whose fields default to zero.
 *
 * @template {Record<string, Type<any>>} F
 * @param {F} types
 * @returns {Type<{[K in keyof F]?: ReturnType<F[K]["read"]>}>}
 */
export function sparse(types) {
    return /** @type {Type<any>} */ (struct(types));
}

/**
 * The same for one that begins with its own size, as the library's options do.
 *
 * @template {Record<string, Type<any>>} F
 * @param {F} types
 * @returns {Type<{[K in keyof F]?: ReturnType<F[K]["read"]>}>}
 */
export function options(types) {
    /** @type {Type<any>} */
    const type = struct({ size: word, ...types });
    const { size } = type;
    return { ...type, write: (scope, at, value) => type.write(scope, at, { ...value, size }) };
}
