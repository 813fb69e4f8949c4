// Runs in which some tensor lies in a GPUBuffer. Each is a list of compute.h, which is recorded for
// certain buffers and shapes, and kept for when they come again.

import { hasStatus } from "./errors.js";
import { array, Scope, word } from "./memory.js";
import { ARGUMENT, ARRAY, MODEL_CALL } from "./structs.js";
import { bytesOf, download, fromC, toC } from "./tensors.js";

/**
 * @typedef {import("./core.js").Core} Core
 * @typedef {import("./sessions.js").Job} Job
 * @typedef {import("./tensors.js").Feed} Feed
 *
 * @typedef {object} Recording
 * @property {number} list
 * @property {Scope} scope  Holds the host's side of the tensors that have one.
 * @property {Feed[]} inputs
 * @property {Feed[]} outputs
 */

const MOST_RECORDINGS = 8;

/**
 * The type and the shape of each output of a job.
 *
 * @param {Core} core
 * @param {Job} job
 */
export function inferOutputs(core, { program, feeds, outputs }) {
    return core.scoped((scope) => {
        const call = scope.put(MODEL_CALL, {
            inputs: scope.putAll(
                ARGUMENT,
                feeds.map((feed) => ({
                    name: feed.name,
                    array: { ...toC(feed), data: feed.data },
                })),
            ),
            outputs: scope.putAll(
                ARGUMENT,
                outputs.map(({ name }) => ({ name })),
            ),
            inputCount: feeds.length,
            outputCount: outputs.length,
        });
        const results = array(ARRAY, outputs.length);
        return core.obtain(results, "pum_model_infer_outputs", program, call).map(fromC);
    });
}

export class Lists {
    #core;
    #device;
    #sessions;
    /**
     * The one used last comes last.
     * @type {Map<string, Recording>}
     */
    #recordings = new Map();
    /** @type {WeakMap<GPUBuffer, number>} */
    #bufferIds = new WeakMap();
    #lastBufferId = 0;

    /**
     * @param {Core} core
     * @param {number} device
     * @param {import("./sessions.js").Sessions} sessions
     */
    constructor(core, device, sessions) {
        this.#core = core;
        this.#device = device;
        this.#sessions = sessions;
    }

    /** @param {Job} job @returns {Promise<import("./sessions.js").Outcome>} */
    async run(job) {
        const key = this.#keyOf(job);
        const known = this.#recordings.get(key);
        const recording = known && this.#resubmit(known, job) ? known : await this.#record(job);
        this.#remember(key, recording);
        if (recording !== known) this.#submit(recording, job);
        await this.#core.poll("pum_list_poll", recording.list);
        const tensors = recording.outputs.map(({ dtype, shape, place, data }) => {
            const layout = { dtype, shape: [...shape] };
            return place ? { ...layout, ...place } : download(this.#core.memory, layout, data);
        });
        return { tensors, plan: null };
    }

    /** @param {Job} job */
    #keyOf({ program, feeds, outputs }) {
        return JSON.stringify([program, feeds, outputs], (field, value) => {
            if (field !== "buffer") return field === "data" ? undefined : value;
            if (!this.#bufferIds.has(value)) this.#bufferIds.set(value, ++this.#lastBufferId);
            return this.#bufferIds.get(value);
        });
    }

    /** @param {string} key @param {Recording} recording */
    #remember(key, recording) {
        if (this.#recordings.get(key) !== recording) this.#forget(key);
        this.#recordings.delete(key);
        this.#recordings.set(key, recording);
        const [oldest] = this.#recordings.keys();
        if (this.#recordings.size > MOST_RECORDINGS) this.#forget(oldest);
    }

    /** @param {string} key */
    #forget(key) {
        const recording = this.#recordings.get(key);
        this.#recordings.delete(key);
        this.#core.call("pum_list_release", recording?.list ?? 0);
        recording?.scope.release();
    }

    /** @param {Feed[]} inputs @param {Job} job */
    #copyInputs(inputs, { feeds }) {
        const memory = this.#core.memory.bytes(0);
        feeds.forEach((feed, index) => {
            if (!feed.place)
                memory.copyWithin(inputs[index].data, feed.data, feed.data + bytesOf(feed));
        });
    }

    /** @param {Recording} recording @param {Job} job */
    #submit({ list, inputs }, job) {
        this.#copyInputs(inputs, job);
        this.#core.attempt("pum_list_submit", list);
    }

    /**
     * False if an input that decides a shape has changed.
     * @param {Recording} recording
     * @param {Job} job
     */
    #resubmit(recording, job) {
        try {
            this.#submit(recording, job);
            return true;
        } catch (error) {
            if (hasStatus(error, "BAD_INPUT")) return false;
            throw error;
        }
    }

    /** @param {Job} job @returns {Promise<Recording>} */
    async #record(job) {
        const core = this.#core;
        const scope = new Scope(core.memory);
        const list = core.obtain(word, "pum_list_create", this.#device, 0);
        /** @param {Omit<Feed, "data">} tensor */
        const house = (tensor) => ({
            ...tensor,
            data: tensor.place ? 0 : scope.allocate(bytesOf(tensor)),
        });
        try {
            const inputs = job.feeds.map(house);
            const outputs = inferOutputs(core, job).map((layout, i) =>
                house({ ...job.outputs[i], ...layout }),
            );
            this.#copyInputs(inputs, job);
            const add = () => this.#addModel(list, job, inputs, outputs);
            await core.driver.pipelines.compileAround(add);
            return { list, scope, inputs, outputs };
        } catch (error) {
            core.call("pum_list_release", list);
            scope.release();
            throw error;
        }
    }

    /** @param {number} list @param {Job} job @param {Feed[]} inputs @param {Feed[]} outputs */
    #addModel(list, job, inputs, outputs) {
        const core = this.#core;
        /** @type {Map<GPUBuffer, number>} */
        const buffers = new Map();
        /** @param {Feed} tensor */
        const argument = ({ name, data, place, ...layout }) => ({
            name,
            array: {
                ...toC(layout),
                data,
                buffer: place && buffers.get(place.buffer),
                offset: place?.offset,
            },
        });
        try {
            for (const { place } of [...inputs, ...outputs])
                if (place && !buffers.has(place.buffer))
                    buffers.set(place.buffer, this.#wrap(place.buffer));
            return core.scoped((scope) => {
                const call = scope.put(MODEL_CALL, {
                    inputs: scope.putAll(ARGUMENT, inputs.map(argument)),
                    outputs: scope.putAll(ARGUMENT, outputs.map(argument)),
                    inputCount: inputs.length,
                    outputCount: outputs.length,
                    precision: this.#sessions.precision,
                    shareState: this.#sessions.find(job),
                });
                return core.attempt("pum_list_add_model", list, job.program, call);
            });
        } finally {
            for (const buffer of buffers.values()) core.call("pum_buffer_release", buffer);
        }
    }

    /** @param {GPUBuffer} buffer */
    #wrap(buffer) {
        const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
        const allows = [STORAGE, COPY_SRC, COPY_DST].map((usage) => (buffer.usage & usage ? 1 : 0));
        const object = this.#core.driver.keep(buffer);
        return this.#core.obtain(
            word,
            "web_wrap_buffer",
            this.#device,
            object,
            buffer.size,
            ...allows,
        );
    }

    release() {
        for (const key of this.#recordings.keys()) this.#forget(key);
    }
}
