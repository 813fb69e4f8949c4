// The functions of src/gpu/webgpu/driver.h on a browser's WebGPU. Objects are numbers here.
//
// WebGPU reports errors late. So whatever one call of the library does to the device lies within
// error scopes, and a read ends only when all scopes so far have been found empty.

import { messageOf, OK, PENDING, PumiceError, STATUSES } from "./errors.js";
import { array, bool, chars, int, int64, struct, word } from "./memory.js";
import { ERROR } from "./structs.js";

// core/exports.c holds these to their sizes in C.
const ADAPTER = struct({
    name: chars(128),
    driver: chars(128),
    kind: int,
    maxThreads: int,
    maxGroups: int,
    maxSharedBytes: int,
    maxBindings: int,
    bindingAlignment: int,
    maxBindingBytes: int64,
    maxBufferBytes: int64,
    subgroupSize: int,
    timestamps: bool,
    directives: bool,
    dots: bool,
});
const RANGE = struct({ buffer: word, offset: int64, size: int64 });
const COMMAND = struct({
    action: int,
    pipeline: word,
    bindings: word,
    timestamps: word,
    grid: array(word, 3),
    stamp: word,
    from: RANGE,
    to: RANGE,
});
const PIECE = struct({ to: word, offset: word, size: word });

const [DISPATCH, COPY] = [0, 1];
const [INTEGRATED, SOFTWARE] = [2, 4];
const SCOPES = ["validation", "internal", "out-of-memory"];
// The content of a buffer may have to lie in the module's memory too.
const MOST_BYTES = 2 ** 31;
// How long a failed read waits to learn that the device's loss is its cause.
const LOSS_NOTICE_MS = 250;

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * @typedef {ReturnType<typeof COMMAND.read>} Command
 * @typedef {object} Pipeline
 * @property {GPUBindGroupLayout} layout
 * @property {object} descriptor
 * @property {GPUComputePipeline} [ready]
 * @property {PumiceError} [failure]
 */

export class Driver {
    #gpu;
    #memory;
    #onProgress;
    /** @type {Map<number, any>} */
    #objects = new Map();
    #lastNumber = 0;
    /**
     * The buffers and query sets that are ours to destroy.
     * @type {Set<{destroy(): void}>}
     */
    #owned = new Set();
    /** @type {Map<GPUBuffer, {done: boolean, failure?: PumiceError}>} */
    #reads = new Map();
    #compiling = { loaded: 0, total: 0 };
    /**
     * See compileAround().
     * @type {{pipelines: Map<string, Pipeline>, first: boolean} | undefined}
     */
    #rehearsal;

    /**
     * All that is under way.
     * @type {Set<Promise<unknown>>}
     */
    #promises = new Set();
    #scopesOpen = false;
    #scopesAwaited = 0;
    /**
     * What a scope has caught, until a read reports it.
     * @type {PumiceError | undefined}
     */
    #failure;

    /**
     * @param {import("./devices.js").Gpu | null} gpu
     * @param {() => import("./memory.js").Memory} memory
     * @param {import("./api").LoadOptions["onProgress"]} onProgress
     */
    constructor(gpu, memory, onProgress) {
        // Without one, the library opens the CPU and never calls.
        this.#gpu = /** @type {import("./devices.js").Gpu} */ (gpu);
        this.#memory = memory;
        this.#onProgress = onProgress;
    }

    /** @returns {Record<string, (...parameters: any[]) => unknown>} */
    imports() {
        /**
         * For `(wg, ..., error)`.
         * @param {(...parameters: any[]) => number | void} action
         */
        const fallible =
            (action) =>
            (/** @type {any[]} */ ...parameters) =>
                this.#report(parameters.pop(), () => action.apply(this, parameters.slice(1)));
        /**
         * For `(wg, ..., error, out)`.
         * @param {(...parameters: any[]) => object} make
         */
        const creating =
            (make) =>
            (/** @type {any[]} */ ...parameters) => {
                const [error, out] = parameters.splice(-2);
                const give = (number = 0) => this.#memory().write(word, out, number);
                give();
                return this.#report(error, () =>
                    give(this.keep(make.apply(this, parameters.slice(1)))),
                );
            };
        return {
            pum_wg_connect: (error, out) => creating(() => this)(0, error, out),
            pum_wg_disconnect: () => this.destroy(),
            pum_wg_describe: (_, index, out) => index === 0 && this.#describe(out),
            pum_wg_open: fallible(() => {}),
            pum_wg_release: (_, number) => this.#release(number),
            pum_wg_create_buffer: creating(this.#createBuffer),
            pum_wg_write: fallible(this.#write),
            pum_wg_create_pipeline: creating(this.#createPipeline),
            pum_wg_poll_pipeline: fallible(this.#pollPipeline),
            pum_wg_create_bindings: creating(this.#createBindings),
            pum_wg_create_timestamps: creating(this.#createTimestamps),
            pum_wg_tick_ns: () => 1,
            pum_wg_encode: creating(this.#encode),
            pum_wg_submit: fallible(this.#submit),
            pum_wg_start_read: fallible(this.#startRead),
            pum_wg_finish_read: fallible(this.#finishRead),
        };
    }

    // Errors and waiting --------------------------------------------------------------------------

    /**
     * Turns an exception into a status.
     * @param {number} error
     * @param {() => number | void} action
     */
    #report(error, action) {
        try {
            if (this.#gpu.loss) throw this.#gpu.loss;
            return action() ?? OK;
        } catch (caught) {
            const own = caught instanceof PumiceError;
            const status = STATUSES.indexOf(own ? caught.status : "DEVICE_ERROR");
            if (error) this.#memory().write(ERROR, error, { status, message: messageOf(caught) });
            return status;
        }
    }

    /** The device, within error scopes. */
    get #device() {
        const { device } = this.#gpu;
        if (!this.#scopesOpen) SCOPES.forEach((filter) => device.pushErrorScope(filter));
        this.#scopesOpen = true;
        return device;
    }

    /** Follows each call of the library at once, or the scopes would catch the page's errors. */
    collectErrors() {
        if (!this.#scopesOpen) return;
        this.#scopesOpen = false;
        this.#scopesAwaited++;
        const popped = SCOPES.map(() => this.#gpu.device.popErrorScope().catch(() => null));
        this.#track(
            Promise.all(popped).then(([memory, internal, validation]) => {
                this.#scopesAwaited--;
                const error = memory ?? internal ?? validation;
                const status = memory ? "NO_MEMORY" : "DEVICE_ERROR";
                if (error)
                    this.#failure ??= new PumiceError(status, `WebGPU: ${error.message.trim()}`);
            }),
        );
    }

    /** @param {Promise<unknown>} promise */
    #track(promise) {
        const tracked = promise.finally(() => this.#promises.delete(tracked));
        this.#promises.add(tracked);
    }

    /** Resolves when polling may have something new to say. */
    advance() {
        return this.#promises.size ? Promise.race(this.#promises) : sleep(0);
    }

    /** Resolves when nothing is under way, and forgets the errors of what was. */
    async settle() {
        while (this.#promises.size) await this.advance();
        this.#failure = undefined;
    }

    // Objects -------------------------------------------------------------------------------------

    /**
     * Gives an object its number.
     * @param {object} object
     */
    keep(object) {
        do this.#lastNumber = (this.#lastNumber % 0x7fffffff) + 1;
        while (this.#objects.has(this.#lastNumber));
        this.#objects.set(this.#lastNumber, object);
        return this.#lastNumber;
    }

    /** @template {{destroy(): void}} T @param {T} object */
    #own(object) {
        this.#owned.add(object);
        return object;
    }

    /** @param {number} number */
    #release(number) {
        const object = this.#objects.get(number);
        this.#objects.delete(number);
        this.#reads.delete(object);
        if (this.#owned.delete(object)) object.destroy();
    }

    destroy() {
        for (const number of this.#objects.keys()) this.#release(number);
    }

    /** @param {number} out */
    #describe(out) {
        const {
            device: { limits, features },
            info,
        } = this.#gpu;
        const { subgroupMinSize: least, subgroupMaxSize: most } = info;
        const language = globalThis.navigator?.gpu?.wgslLanguageFeatures ?? new Set();
        const subgroups =
            features.has("subgroups") && language.has("subgroup_id") && least === most;
        this.#memory().write(ADAPTER, out, {
            name:
                info.description ||
                `${info.vendor ?? ""} ${info.architecture ?? ""}`.trim() ||
                "GPU",
            driver: "WebGPU",
            kind: info.isFallbackAdapter ? SOFTWARE : INTEGRATED, // Browsers do not tell more.
            maxThreads: Math.min(
                limits.maxComputeInvocationsPerWorkgroup,
                limits.maxComputeWorkgroupSizeX,
            ),
            maxGroups: Math.min(limits.maxComputeWorkgroupsPerDimension, 2 ** 31 - 1),
            maxSharedBytes: limits.maxComputeWorkgroupStorageSize,
            maxBindings: limits.maxStorageBuffersPerShaderStage,
            bindingAlignment: limits.minStorageBufferOffsetAlignment,
            maxBindingBytes: Math.min(limits.maxStorageBufferBindingSize, MOST_BYTES),
            maxBufferBytes: Math.min(limits.maxBufferSize, MOST_BYTES),
            subgroupSize: (subgroups && least) || 0,
            timestamps: features.has("timestamp-query"),
            directives: true,
            dots: language.has("packed_4x8_integer_dot_product"),
        });
        return true;
    }

    /** @param {bigint} size @param {number} readable */
    #createBuffer(size, readable) {
        const { COPY_DST, COPY_SRC, MAP_READ, QUERY_RESOLVE, STORAGE } = GPUBufferUsage;
        const usage = COPY_DST | (readable ? MAP_READ : COPY_SRC | STORAGE | QUERY_RESOLVE);
        return this.#own(this.#device.createBuffer({ size: Number(size), usage }));
    }

    /** @param {number} range @param {number} data */
    #write(range, data) {
        const memory = this.#memory();
        const { buffer, offset, size } = memory.read(RANGE, range);
        this.#device.queue.writeBuffer(this.#objects.get(buffer), offset, memory.bytes(data, size));
    }

    /** @param {number} count */
    #createTimestamps(count) {
        return this.#own(this.#device.createQuerySet({ type: "timestamp", count }));
    }

    // Pipelines -----------------------------------------------------------------------------------

    /** @param {number} wgsl @param {number} count @param {bigint} written */
    #createPipeline(wgsl, count, written) {
        const code = this.#memory().text(wgsl);
        const known = this.#rehearsal?.pipelines.get(code);
        if (known) return known;
        const device = this.#device;
        const entries = Array.from({ length: count }, (_, binding) => ({
            binding,
            visibility: GPUShaderStage.COMPUTE,
            buffer: { type: (written >> BigInt(binding)) & 1n ? "storage" : "read-only-storage" },
        }));
        const layout = device.createBindGroupLayout({ entries });
        // A refusal is to come from the pipeline, where the library can answer with a simpler one.
        device.pushErrorScope("validation");
        const module = device.createShaderModule({ code });
        device.popErrorScope().catch(() => null);
        const descriptor = {
            layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
            compute: { module, entryPoint: "main" },
        };
        const pipeline = { layout, descriptor };
        this.#rehearsal?.pipelines.set(code, pipeline);
        this.#track(this.#compile(pipeline, module));
        return pipeline;
    }

    /** @param {Pipeline} pipeline @param {GPUShaderModule} module */
    async #compile(pipeline, module) {
        if (this.#compiling.loaded === this.#compiling.total)
            this.#compiling = { loaded: 0, total: 0 };
        this.#compiling.total++;
        try {
            pipeline.ready = await this.#gpu.device.createComputePipelineAsync(pipeline.descriptor);
        } catch (error) {
            const info = await module.getCompilationInfo().catch(() => undefined);
            const cause = info?.messages.find(({ type }) => type === "error");
            const text = cause ? `line ${cause.lineNum}: ${cause.message}` : messageOf(error);
            pipeline.failure = new PumiceError("DEVICE_ERROR", `WebGPU refuses a kernel: ${text}`);
        }
        this.#compiling.loaded++;
        const progress = { phase: /** @type {const} */ ("compile"), ...this.#compiling };
        queueMicrotask(() => this.#onProgress?.(progress));
    }

    /** @param {number} number @param {number} wait */
    #pollPipeline(number, wait) {
        /** @type {Pipeline} */
        const pipeline = this.#objects.get(number);
        if (pipeline.failure) throw pipeline.failure;
        // This form can be used at once: it is the device that waits.
        if (wait && !this.#rehearsal?.first)
            pipeline.ready ??= this.#device.createComputePipeline(pipeline.descriptor);
        return pipeline.ready ? OK : PENDING;
    }

    /**
     * Makes a call that would wait for pipelines. It is told that they are pending, which undoes
     * it, and is made again once they have been compiled in the background.
     *
     * @param {() => number} call
     */
    async compileAround(call) {
        this.#rehearsal = { pipelines: new Map(), first: true };
        try {
            if (call() !== PENDING) return;
            await this.settle();
            this.#rehearsal.first = false;
            call();
        } finally {
            this.#rehearsal = undefined;
        }
    }

    /** @param {number} pipeline @param {number} ranges @param {number} count */
    #createBindings(pipeline, ranges, count) {
        const entries = this.#memory()
            .read(array(RANGE, count), ranges)
            .map((range, binding) => ({
                binding,
                resource: { ...range, buffer: this.#objects.get(range.buffer) },
            }));
        return this.#device.createBindGroup({
            layout: this.#objects.get(pipeline).layout,
            entries,
        });
    }

    // Commands ------------------------------------------------------------------------------------

    /** @param {GPUCommandEncoder} encoder @param {Command} command */
    #transfer(encoder, { action, timestamps, stamp, from, to }) {
        const target = this.#objects.get(to.buffer);
        const source = this.#objects.get(action === COPY ? from.buffer : timestamps);
        if (action === COPY)
            encoder.copyBufferToBuffer(source, from.offset, target, to.offset, from.size);
        else encoder.resolveQuerySet(source, 0, stamp, target, to.offset);
    }

    /** @param {GPUCommandEncoder} encoder @param {Command} command */
    #beginPass(encoder, { timestamps, stamp }) {
        if (!timestamps) return encoder.beginComputePass({});
        const timestampWrites = {
            querySet: this.#objects.get(timestamps),
            beginningOfPassWriteIndex: stamp,
            endOfPassWriteIndex: stamp + 1,
        };
        return encoder.beginComputePass({ timestampWrites });
    }

    /** @param {number} at @param {number} count */
    #encode(at, count) {
        const commands = this.#memory().read(array(COMMAND, count), at);
        const sharesPass = (/** @type {Command | undefined} */ command) =>
            command?.action === DISPATCH && !command.timestamps;
        const encoder = this.#device.createCommandEncoder();
        /** @type {GPUComputePassEncoder | undefined} */
        let pass;
        commands.forEach((command, index) => {
            if (command.action !== DISPATCH) return this.#transfer(encoder, command);
            pass ??= this.#beginPass(encoder, command);
            pass.setPipeline(this.#objects.get(command.pipeline).ready);
            pass.setBindGroup(0, this.#objects.get(command.bindings));
            pass.dispatchWorkgroups(command.grid[0], command.grid[1], command.grid[2]);
            if (sharesPass(command) && sharesPass(commands[index + 1])) return;
            pass.end();
            pass = undefined;
        });
        return encoder.finish();
    }

    /** @param {number} number */
    #submit(number) {
        const commands = this.#objects.get(number);
        this.#release(number);
        this.#device.queue.submit([commands]);
    }

    // Reading -------------------------------------------------------------------------------------

    /** @param {number} number */
    #startRead(number) {
        /** @type {GPUBuffer} */
        const buffer = this.#objects.get(number);
        /** @type {{done: boolean, failure?: PumiceError}} */
        const read = { done: false };
        this.#reads.set(buffer, read);
        const mapped = buffer.mapAsync(GPUMapMode.READ).catch(async (error) => {
            if (this.#reads.has(buffer))
                await Promise.race([this.#gpu.lost, sleep(LOSS_NOTICE_MS)]);
            read.failure = new PumiceError("DEVICE_ERROR", `WebGPU: ${messageOf(error)}`);
        });
        this.#track(mapped.then(() => (read.done = true)));
    }

    /** @param {number} number @param {number} wait @param {number} pieces @param {number} count */
    #finishRead(number, wait, pieces, count) {
        /** @type {GPUBuffer} */
        const buffer = this.#objects.get(number);
        const read = this.#reads.get(buffer);
        if (!read?.done || this.#scopesAwaited) {
            if (wait) throw new PumiceError("UNSUPPORTED", "a page cannot wait for the device");
            return PENDING;
        }
        const failure = this.#failure ?? read.failure;
        this.#failure = undefined;
        this.#reads.delete(buffer);
        try {
            if (failure) throw failure;
            const memory = this.#memory();
            const content = buffer.getMappedRange();
            for (const { to, offset, size } of memory.read(array(PIECE, count), pieces))
                memory.bytes(to).set(new Uint8Array(content, offset, size));
            return OK;
        } finally {
            buffer.unmap();
        }
    }
}
