// An instance of the WebAssembly module. Each model has its own, since such a memory never shrinks
// and ends at 4 GiB: dropping the instance gives back everything.

import { Driver } from "./driver.js";
import { messageOf, OK, PENDING, PumiceError, STATUSES } from "./errors.js";
import { Memory, Scope, word } from "./memory.js";
import { readAll } from "./sources.js";
import { ERROR } from "./structs.js";

/**
 * @typedef {Record<string, (...parameters: any[]) => number>} Functions
 * @typedef {Functions & {memory: WebAssembly.Memory}} Exports
 * @typedef {import("./api").LoadOptions} LoadOptions
 */

const WASI_BAD_FILE = 8;
const LOG_WARNING = 0;

/** @type {Promise<WebAssembly.Module> | undefined} */
let compiled;

/** @param {LoadOptions["wasm"]} source */
export function compile(source = new URL("pumice.wasm", import.meta.url)) {
    compiled ??= readAll(source)
        .then((bytes) => WebAssembly.compile(bytes))
        .catch((error) => {
            compiled = undefined;
            if (error instanceof PumiceError) throw error;
            const message = `pumice.wasm is damaged, or needs a newer browser: ${messageOf(error)}`;
            throw new PumiceError("UNSUPPORTED", message, error);
        });
    return compiled;
}

export class Core {
    /**
     * What stands for the file system.
     * @type {Map<string, {at: number, size: number}>}
     */
    files = new Map();
    /**
     * The files that were looked for in vain.
     * @type {Set<string>}
     */
    missed = new Set();
    /** @type {PumiceError | undefined} */
    #crash;

    /**
     * @param {WebAssembly.Module} module
     * @param {import("./devices.js").Gpu | null} gpu
     * @param {LoadOptions} options
     */
    static async create(module, gpu, options) {
        /** @type {Core} */
        let core;
        const warn = options.onWarning ?? ((message) => console.warn(`pumice: ${message}`));
        const driver = new Driver(gpu, () => core.memory, options.onProgress);
        const instance = await WebAssembly.instantiate(module, {
            env: driver.imports(),
            host: {
                now: () => performance.now(),
                /** @param {number} path @param {number} size */
                findFile: (path, size) => core.#findFile(path, size),
                /** @param {number} _ @param {number} level @param {number} message */
                log: (_, level, message) => {
                    if (level === LOG_WARNING) core.warn(core.memory.text(message));
                },
            },
            // The C library's streams come with snprintf(), and are never used.
            wasi_snapshot_preview1: {
                fd_close: () => WASI_BAD_FILE,
                fd_seek: () => WASI_BAD_FILE,
                fd_write: () => WASI_BAD_FILE,
            },
        });
        return (core = new Core(/** @type {Exports} */ (instance.exports), driver, warn));
    }

    /** @param {Exports} exports @param {Driver} driver @param {(message: string) => void} warn */
    constructor(exports, driver, warn) {
        exports._initialize();
        this.exports = exports;
        this.driver = driver;
        this.memory = new Memory(exports);
        this.error = this.memory.allocate(ERROR.size);
        // Later, so that what the page does there cannot unwind the library.
        this.warn = (/** @type {string} */ message) => queueMicrotask(() => warn(message));
    }

    /** @param {number} path @param {number} size */
    #findFile(path, size) {
        const name = this.memory.text(path);
        const file = this.files.get(name);
        if (!file) this.missed.add(name);
        this.memory.write(word, size, file?.size ?? 0);
        return file?.at ?? 0;
    }

    /**
     * Calls a function that cannot fail.
     * @param {string} name
     * @param {...number} parameters
     */
    call(name, ...parameters) {
        if (this.#crash) throw this.#crash;
        try {
            return this.exports[name](...parameters) >>> 0;
        } catch (error) {
            const message = `${name} has crashed (${messageOf(error)}); load the model again`;
            throw (this.#crash = new PumiceError("UNSUPPORTED", message, error));
        } finally {
            this.driver.watch.collectErrors();
        }
    }

    /**
     * Throws what `error` holds, unless the status is OK or PENDING.
     * @param {number} status
     */
    #check(status) {
        if (status === OK || status === PENDING) return status;
        const name = /** @type {import("./errors.js").Status} */ (STATUSES[status]);
        throw new PumiceError(name, this.memory.read(ERROR, this.error).message);
    }

    /**
     * Calls one that ends in a pum_error.
     * @param {string} name
     * @param {...number} parameters
     */
    attempt(name, ...parameters) {
        return this.#check(this.call(name, ...parameters, this.error));
    }

    /**
     * Calls one that ends in a pum_error and a result.
     *
     * @template T
     * @param {import("./memory.js").Type<T>} type
     * @param {string} name
     * @param {...number} parameters
     */
    obtain(type, name, ...parameters) {
        return this.scoped((scope) => {
            const out = scope.put(type);
            this.#check(this.call(name, ...parameters, this.error, out));
            return this.memory.read(type, out);
        });
    }

    /**
     * Calls one until it is no longer pending.
     * @param {string} name
     * @param {number} object
     */
    async poll(name, object) {
        while (this.attempt(name, object) === PENDING) await this.driver.watch.advance();
    }

    /** @template T @param {(scope: Scope) => T} action */
    scoped(action) {
        const scope = new Scope(this.memory);
        try {
            return action(scope);
        } finally {
            scope.release();
        }
    }
}
