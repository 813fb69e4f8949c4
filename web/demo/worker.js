// Holds the model, so that the page stays alive while the CPU computes. Each request gets notices,
// and then one answer.

/** @type {Promise<typeof import("pumice")>} */
const library = import(new URL("pumice/pumice.js", import.meta.url).href);

const MOST_RUNS = 20;
const TIMING_MS = 500;

/** @type {import("pumice").Model | undefined} */
let model;

const requests = {
    /**
     * @param {File | string} source
     * @param {import("pumice").LoadOptions} options
     */
    async load(source, options) {
        await model?.release();
        model = await (
            await library
        ).load(source, {
            ...options,
            onProgress: (progress) => postMessage({ progress }),
            onWarning: (warning) => postMessage({ warning }),
        });
        const { format, inputs, device } = model;
        return { format, inputs, device: { ...device, gpu: null } };
    },

    /** @param {import("pumice").Inputs} inputs */
    async run(inputs) {
        const loaded = /** @type {import("pumice").Model} */ (model);
        const timedRun = async () => {
            await loaded.reset();
            const start = performance.now();
            return { outputs: await loaded.run(inputs), ms: performance.now() - start };
        };
        const { outputs, ms: firstMs } = await timedRun();
        const times = [];
        const end = performance.now() + TIMING_MS;
        do times.push((await timedRun()).ms);
        while (times.length < MOST_RUNS && performance.now() < end);
        const ms = times.sort((a, b) => a - b)[times.length >> 1];
        return { outputs, firstMs, ms, runs: times.length, plan: loaded.plan };
    },
};

/** @typedef {typeof requests} Requests */

onmessage = async ({ data: { request, parameters } }) => {
    try {
        postMessage({ answer: await /** @type {any} */ (requests)[request](...parameters) });
    } catch (/** @type {any} */ error) {
        postMessage({ failure: { message: error.message, status: error.status } });
    }
};

export {};
