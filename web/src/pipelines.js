// Kernels are compiled in the background, so that the page and the GPU's queue go on meanwhile.

import { messageOf, OK, PENDING, PumiceError } from "./errors.js";

/**
 * @typedef {object} Pipeline
 * @property {GPUBindGroupLayout} layout
 * @property {object} descriptor
 * @property {GPUComputePipeline} [ready]
 * @property {PumiceError} [failure]
 */

export class Pipelines {
    #watch;
    #onProgress;
    #compiling = { loaded: 0, total: 0 };
    /**
     * See compileAround().
     * @type {{pipelines: Map<string, Pipeline>, first: boolean} | undefined}
     */
    #rehearsal;

    /**
     * @param {import("./watch.js").Watch} watch
     * @param {import("./api").LoadOptions["onProgress"]} onProgress
     */
    constructor(watch, onProgress) {
        this.#watch = watch;
        this.#onProgress = onProgress;
    }

    /**
     * @param {string} code
     * @param {number} count  Of its bindings.
     * @param {bigint} written  A bit for each.
     */
    create(code, count, written) {
        const known = this.#rehearsal?.pipelines.get(code);
        if (known) return known;
        const { device } = this.#watch;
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
        this.#watch.track(this.#compile(device, pipeline, module));
        return pipeline;
    }

    /** @param {GPUDevice} device @param {Pipeline} pipeline @param {GPUShaderModule} module */
    async #compile(device, pipeline, module) {
        if (this.#compiling.loaded === this.#compiling.total)
            this.#compiling = { loaded: 0, total: 0 };
        this.#compiling.total++;
        try {
            pipeline.ready = await device.createComputePipelineAsync(pipeline.descriptor);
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

    /** @param {Pipeline} pipeline @param {boolean} wait */
    poll(pipeline, wait) {
        if (pipeline.failure) throw pipeline.failure;
        // This form can be used at once: it is the device that waits.
        if (wait && !this.#rehearsal?.first)
            pipeline.ready ??= this.#watch.device.createComputePipeline(pipeline.descriptor);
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
            await this.#watch.settle();
            this.#rehearsal.first = false;
            call();
        } finally {
            this.#rehearsal = undefined;
        }
    }
}
