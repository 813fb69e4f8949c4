// The package's entry: loading a model. api.d.ts is the manual.

import { compile, Core } from "./core.js";
import { chooseDevice } from "./devices.js";
import { hasStatus, PumiceError } from "./errors.js";
import { word } from "./memory.js";
import { Model } from "./model.js";
import { Absence, beside, join, locate, nameOf, read } from "./sources.js";
import { DEVICE_OPTIONS, MODEL_OPTIONS, PRECISIONS } from "./structs.js";

export { deviceDescriptor } from "./devices.js";
export { PumiceError };

/**
 * @typedef {import("./api").Source} Source
 * @typedef {import("./api").LoadOptions} LoadOptions
 */

/** @param {Source} source @param {string} file @param {LoadOptions} options */
function download(source, file, { signal, onProgress }) {
    /** @type {import("./sources.js").OnBytes} */
    const onBytes = (loaded, total) => onProgress?.({ phase: "download", file, loaded, total });
    return read(source, { signal, onBytes });
}

/** @param {Core} core @param {string} name @param {Awaited<ReturnType<typeof read>>} content */
function addFile(core, name, { chunks, size }) {
    const at = core.memory.allocate(size);
    join(chunks.splice(0), core.memory.bytes(at, size));
    core.files.set(name, { at, size });
}

/**
 * Whether there is such a file.
 * @param {Core} core
 * @param {Source} model
 * @param {string} name
 * @param {LoadOptions} options
 */
async function seekFile(core, model, name, options) {
    const { files = {} } = options;
    const source = Object.hasOwn(files, name) ? files[name] : beside(model, name);
    try {
        if (source) addFile(core, name, await download(source, name, options));
        return Boolean(source);
    } catch (error) {
        if (error instanceof Absence) return false;
        throw error;
    }
}

/**
 * Parsing tells which other files it needs, one at a time, so it is tried again with each.
 *
 * @param {Core} core
 * @param {Source} source
 * @param {{name: string, weights?: string}} names
 * @param {LoadOptions} options
 */
async function parse(core, source, { name, weights }, options) {
    const sought = new Set();
    const findAnother = async () => {
        for (const file of core.missed) {
            if (sought.has(file)) continue;
            sought.add(file);
            if (await seekFile(core, source, file, options)) return true;
        }
        return false;
    };
    for (;;) {
        try {
            return core.scoped((scope) => {
                const given = scope.put(MODEL_OPTIONS, { weights, limits: options.limits });
                return core.obtain(word, "pum_model_load", scope.text(name), given);
            });
        } catch (error) {
            if (hasStatus(error, "IO_ERROR") && (await findAnother())) continue;
            if (error instanceof PumiceError)
                error.message = error.message.replace("--weights", "the option `weights`");
            throw error;
        }
    }
}

/** @param {LoadOptions} options */
async function start(options) {
    const [module, { gpu, excuse }] = await Promise.all([
        compile(options.wasm),
        chooseDevice(options.device),
    ]);
    const core = await Core.create(module, gpu, options);
    if (excuse) core.warn(`no usable GPU, so running on the CPU: ${excuse}`);
    const device = core.scoped((scope) =>
        core.obtain(
            word,
            "pum_device_open",
            scope.put(DEVICE_OPTIONS, {
                device: gpu ? "webgpu" : "cpu",
                mask: options.mask,
                log: core.call("web_log_function"),
            }),
        ),
    );
    return { core, device, gpu: gpu?.device ?? null };
}

/** @type {typeof import("./api").load} */
export async function load(model, options = {}) {
    if (!PRECISIONS.includes(options.precision ?? "auto"))
        throw new PumiceError(
            "BAD_ARGUMENT",
            `there is no precision "${options.precision}"; use auto, fp32 or fp16`,
        );
    if (!model)
        throw new PumiceError("BAD_ARGUMENT", "there is no model to load; give a URL or bytes");
    const source = await locate(model);
    const name = nameOf(source, "model");
    const weights = options.weights && (await locate(options.weights));
    let weightsName = weights ? nameOf(weights, "weights") : undefined;
    if (weightsName === name) weightsName = `the weights of ${name}`;

    const [{ core, device, gpu }, content, weightsContent] = await Promise.all([
        start(options),
        download(source, name, options),
        weights && weightsName ? download(weights, weightsName, options) : undefined,
    ]);
    options.signal?.throwIfAborted();
    addFile(core, name, content);
    if (weightsName && weightsContent) addFile(core, weightsName, weightsContent);
    const handle = await parse(core, source, { name, weights: weightsName }, options);
    return new Model(core, { device, model: handle, gpu }, options);
}
