// A loaded model. Its calls form a queue, so that they may be made without waiting for each other.

import { hasStatus, PumiceError } from "./errors.js";
import { inferOutputs, Lists } from "./lists.js";
import { Scope, word } from "./memory.js";
import { Sessions } from "./sessions.js";
import { DEVICE_INFO, SOFTWARE, VALUE_INFO } from "./structs.js";
import { fromC, parseInput, parseLayout, parsePlace } from "./tensors.js";

/**
 * @typedef {import("./core.js").Core} Core
 * @typedef {import("./sessions.js").Job} Job
 * @typedef {import("./api").ValueInfo} ValueInfo
 * @typedef {import("./api").RunOptions} RunOptions
 * @typedef {import("./api").Method & {handle: number}} Program
 */

const [INPUTS, OUTPUTS] = [0, 1];

/**
 * What a function of an index gives, up to its first NULL.
 * @param {(index: number) => number} get
 */
function collect(get) {
    const items = [];
    for (let item; (item = get(items.length)); ) items.push(item);
    return items;
}

/** @param {Core} core @param {number} handle @param {string} name @returns {Program} */
function describe(core, handle, name) {
    /** @param {number} set */
    const values = (set) =>
        collect((i) => core.call("pum_model_get_value", handle, set, i)).map((at) => {
            const info = core.memory.read(VALUE_INFO, at);
            const { dtype, shape } = fromC(info);
            const suggested = info.suggestedShape.slice(0, info.rank);
            const suggestedShape = suggested.some(Boolean) ? suggested : null;
            return { name: info.name, dtype, shape: info.rank < 0 ? null : shape, suggestedShape };
        });
    return { name, handle, inputs: values(INPUTS), outputs: values(OUTPUTS) };
}

/** @param {Core} core @param {number} model @param {string} name */
function selectMethod(core, model, name) {
    return core.scoped((scope) =>
        core.obtain(word, "pum_model_select_method", model, scope.text(name)),
    );
}

/** @param {string} message */
const misuse = (message) => new PumiceError("BAD_ARGUMENT", message);

export class Model {
    /**
     * Null once it is released.
     * @type {{core: Core, sessions: Sessions, lists: Lists} | null}
     */
    #parts;
    #options;
    #main;
    #programs;
    #hasState;
    #stateIsFresh = true;
    /** @type {Promise<unknown>} */
    #queue = Promise.resolve();

    /** @type {import("./api").Plan | null} */
    plan = null;

    /**
     * @param {Core} core
     * @param {{device: number, model: number, gpu: GPUDevice | null}} handles
     * @param {import("./api").LoadOptions} options
     */
    constructor(core, { device, model, gpu }, { precision = "auto", profile }) {
        this.#options = { precision, profile };
        const sessions = new Sessions(core, device, this.#options);
        this.#parts = { core, sessions, lists: new Lists(core, device, sessions) };
        this.#main = describe(core, model, "");
        this.#programs = collect((index) => core.call("pum_model_get_method_name", model, index))
            .map((at) => core.memory.text(at))
            .map((name) => describe(core, selectMethod(core, model, name), name));
        this.#hasState = core.call("pum_model_has_state", model) !== 0;

        const { name, kind } = core.memory.read(
            DEVICE_INFO,
            core.call("pum_device_get_info", device),
        );
        /** @type {import("./api").DeviceInfo} */
        this.device = { kind: gpu ? "webgpu" : "cpu", name, software: kind === SOFTWARE, gpu };
        this.format = core.memory.text(core.call("pum_model_get_format", model));
        this.inputs = this.#main.inputs;
        this.outputs = this.#main.outputs;
        this.methods = this.#programs.map(({ handle, ...method }) => method);
    }

    get #live() {
        if (!this.#parts) throw misuse("the model has been released");
        return this.#parts;
    }

    /** @template T @param {() => T | Promise<T>} action */
    #enqueue(action) {
        const result = this.#queue.then(action);
        this.#queue = result.then(
            () => {},
            () => {},
        );
        return result;
    }

    /** @param {string | undefined} method */
    #program(method) {
        if (method === undefined) return this.#main;
        const program = this.#programs.find(({ name }) => name === method);
        if (program) return program;
        const names = this.#programs.map(({ name }) => `"${name}"`).join(", ") || "none";
        throw misuse(`there is no method "${method}"; the file has ${names}`);
    }

    /**
     * @param {object} inputs
     * @param {RunOptions} options
     * @param {(name: string, given: any, info?: ValueInfo) => Job["feeds"][0]} parse
     * @returns {Job}
     */
    #parseJob(inputs, { method, outputs, into = {} }, parse) {
        if (Object.prototype.toString.call(inputs) !== "[object Object]")
            throw misuse("the inputs must be an object with a tensor for each name");
        if (outputs && !(Array.isArray(outputs) && outputs.length))
            throw misuse("`outputs` must be an array of at least one name");
        const program = this.#program(method);
        const feeds = Object.entries(inputs).map(([name, given]) =>
            parse(
                name,
                given,
                program.inputs.find((input) => input.name === name),
            ),
        );

        const places = new Map(
            Object.entries(into).map(([name, given]) => {
                const place = parsePlace(`output "${name}"`, given);
                if (!place) throw misuse(`output "${name}" of \`into\` must be a GPUBuffer`);
                return [name, place];
            }),
        );
        const names = new Set([
            ...(outputs ?? program.outputs.map(({ name }) => name)),
            ...places.keys(),
        ]);
        return {
            program: program.handle,
            feeds,
            outputs: [...names].map((name) => ({ name, place: places.get(name) })),
        };
    }

    /**
     * @param {import("./api").Inputs} inputs
     * @param {RunOptions} [options]
     * @returns {Promise<any>}
     */
    async run(inputs, options = {}) {
        const parts = this.#live;
        const scope = new Scope(parts.core.memory);
        try {
            const job = this.#parseJob(inputs, options, (...given) => parseInput(scope, ...given));
            const { tensors, plan } = await this.#enqueue(() => this.#perform(parts, job));
            this.plan = plan;
            return Object.fromEntries(job.outputs.map(({ name }, index) => [name, tensors[index]]));
        } finally {
            scope.release();
        }
    }

    /**
     * @param {{core: Core, sessions: Sessions, lists: Lists}} parts
     * @param {Job} job
     * @returns {Promise<import("./sessions.js").Outcome>}
     */
    async #perform(parts, job) {
        const { core, sessions, lists } = parts;
        const onDevice = [...job.feeds, ...job.outputs].some(({ place }) => place);
        if (onDevice && !this.device.gpu)
            throw misuse("the model is on the CPU; for GPUBuffers, load it on their GPUDevice");
        try {
            const outcome = await (onDevice ? lists : sessions).run(job);
            this.#stateIsFresh = !this.#hasState;
            return outcome;
        } catch (error) {
            const widens = hasStatus(error, "OVERFLOW") && this.#options.precision === "auto";
            if (!widens && !hasStatus(error, "DEVICE_ERROR", "NO_MEMORY")) throw error;

            // What has been made is of no more use: the precision changes, or an object is invalid.
            const repeatable = this.#stateIsFresh && !overwritesInput(job);
            lists.release();
            sessions.release();
            await core.driver.watch.settle();
            this.#stateIsFresh = true;
            if (!widens) throw error;

            this.#options.precision = "fp32";
            const notice = "a value does not fit fp16, so the model now runs in fp32";
            if (!repeatable)
                throw new PumiceError(
                    "OVERFLOW",
                    `${notice}. Its state or an input is lost: start over`,
                    error,
                );
            core.warn(`${notice}; the precision "fp32" saves the first attempt`);
            return this.#perform(parts, job);
        }
    }

    /** @param {Record<string, unknown>} inputs @param {RunOptions} [options] */
    inferOutputs(inputs, options = {}) {
        const { core } = this.#live;
        return core.scoped((scope) => {
            const job = this.#parseJob(inputs, options, (name, given, info) =>
                ArrayBuffer.isView(given) || given?.data
                    ? parseInput(scope, name, given, info)
                    : { name, ...parseLayout(name, given, info), data: 0 },
            );
            const layouts = inferOutputs(core, job);
            return Object.fromEntries(job.outputs.map(({ name }, index) => [name, layouts[index]]));
        });
    }

    async reset() {
        const { sessions } = this.#live;
        await this.#enqueue(() => {
            sessions.reset();
            this.#stateIsFresh = true;
        });
    }

    async release() {
        const driver = this.#parts?.core.driver;
        this.#parts = null;
        await this.#enqueue(() => driver?.destroy());
    }
}

/** @param {Job} job */
function overwritesInput({ feeds, outputs }) {
    return outputs.some(
        ({ place }) => place && feeds.some((feed) => feed.place?.buffer === place.buffer),
    );
}
