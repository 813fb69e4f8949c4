// The functions of src/gpu/webgpu/driver.h on a browser's WebGPU. Objects are numbers here.

import { messageOf, OK, PENDING, PumiceError, STATUSES } from "./errors.js";
import { array, word } from "./memory.js";
import { Pipelines } from "./pipelines.js";
import { ADAPTER, COMMAND, ERROR, INTEGRATED, PIECE, RANGE, SOFTWARE } from "./structs.js";
import { sleep, Watch } from "./watch.js";

const [DISPATCH, COPY] = [0, 1];
// The content of a buffer may have to lie in the module's memory too.
const MOST_BYTES = 2 ** 31;
// How long a failed read waits to learn that the device's loss is its cause.
const LOSS_NOTICE_MS = 250;

/** @typedef {ReturnType<typeof COMMAND.read>} Command */

export class Driver {
    #gpu;
    #memory;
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

    /**
     * @param {import("./devices.js").Gpu | null} gpu
     * @param {() => import("./memory.js").Memory} memory
     * @param {import("./api").LoadOptions["onProgress"]} onProgress
     */
    constructor(gpu, memory, onProgress) {
        // Without one, the library opens the CPU and never calls.
        this.#gpu = /** @type {import("./devices.js").Gpu} */ (gpu);
        this.#memory = memory;
        this.watch = new Watch(this.#gpu);
        this.pipelines = new Pipelines(this.watch, onProgress);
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
        return this.#own(this.watch.device.createBuffer({ size: Number(size), usage }));
    }

    /** @param {number} range @param {number} data */
    #write(range, data) {
        const memory = this.#memory();
        const { buffer, offset, size } = memory.read(RANGE, range);
        const { queue } = this.watch.device;
        queue.writeBuffer(this.#objects.get(buffer), offset, memory.bytes(data, size));
    }

    /** @param {number} count */
    #createTimestamps(count) {
        return this.#own(this.watch.device.createQuerySet({ type: "timestamp", count }));
    }

    /** @param {number} wgsl @param {number} count @param {bigint} written */
    #createPipeline(wgsl, count, written) {
        return this.pipelines.create(this.#memory().text(wgsl), count, written);
    }

    /** @param {number} number @param {number} wait */
    #pollPipeline(number, wait) {
        return this.pipelines.poll(this.#objects.get(number), wait !== 0);
    }

    /** @param {number} pipeline @param {number} ranges @param {number} count */
    #createBindings(pipeline, ranges, count) {
        const entries = this.#memory()
            .read(array(RANGE, count), ranges)
            .map((range, binding) => ({
                binding,
                resource: { ...range, buffer: this.#objects.get(range.buffer) },
            }));
        return this.watch.device.createBindGroup({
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
        const encoder = this.watch.device.createCommandEncoder();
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
        this.watch.device.queue.submit([commands]);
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
        this.watch.track(mapped.then(() => (read.done = true)));
    }

    /** @param {number} number @param {number} wait @param {number} pieces @param {number} count */
    #finishRead(number, wait, pieces, count) {
        /** @type {GPUBuffer} */
        const buffer = this.#objects.get(number);
        const read = this.#reads.get(buffer);
        if (!read?.done || this.watch.awaitsErrors) {
            if (wait) throw new PumiceError("UNSUPPORTED", "a page cannot wait for the device");
            return PENDING;
        }
        const failure = this.watch.takeFailure() ?? read.failure;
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
