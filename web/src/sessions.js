// Runs on tensors that lie on the host. There is a session for each method and set of outputs, and
// all of them have one state.

import { text, word } from "./memory.js";
import { PLAN_INFO, PRECISIONS, SESSION_OPTIONS, STEP_INFO, TENSOR } from "./structs.js";
import { download, fromC, toC } from "./tensors.js";

/**
 * @typedef {object} Job  One run, as it has been checked.
 * @property {number} program  The pum_model of its method.
 * @property {import("./tensors.js").Feed[]} feeds
 * @property {{name: string, place?: import("./tensors.js").Place}[]} outputs
 *
 * @typedef {object} Outcome
 * @property {(import("./api").Tensor | import("./api").DeviceTensor)[]} tensors
 * @property {import("./api").Plan | null} plan
 */

export class Sessions {
    #core;
    #device;
    #options;
    /** @type {Map<string, number>} */
    #sessions = new Map();

    /**
     * @param {import("./core.js").Core} core
     * @param {number} device
     * @param {{precision: import("./api").Precision, profile?: boolean}} options
     */
    constructor(core, device, options) {
        this.#core = core;
        this.#device = device;
        this.#options = options;
    }

    get precision() {
        return PRECISIONS.indexOf(this.#options.precision);
    }

    /** @param {Job} job */
    find({ program, outputs }) {
        const names = outputs.map(({ name }) => name);
        const key = JSON.stringify([program, names]);
        const core = this.#core;
        const [shareState] = this.#sessions.values();
        const session =
            this.#sessions.get(key) ??
            core.scoped((scope) => {
                const options = scope.put(SESSION_OPTIONS, {
                    precision: this.precision,
                    profile: this.#options.profile,
                    outputs: scope.putAll(text, names),
                    outputCount: names.length,
                    shareState,
                });
                return core.obtain(word, "pum_session_create", this.#device, program, options);
            });
        this.#sessions.set(key, session);
        return session;
    }

    /** @param {Job} job @returns {Promise<Outcome>} */
    async run(job) {
        const core = this.#core;
        const session = this.find(job);
        try {
            for (const feed of job.feeds) this.#bind(session, feed);
            core.attempt("pum_session_submit", session);
            await core.poll("pum_session_poll", session);
            const tensors = job.outputs.map((_, index) => {
                const tensor = core.obtain(TENSOR, "pum_session_get_output", session, index);
                return download(core.memory, fromC(tensor), tensor.data);
            });
            return { tensors, plan: this.#describePlan(session) };
        } finally {
            // Their memory is about to be freed.
            core.scoped((scope) =>
                job.feeds.forEach(({ name }) =>
                    core.call("pum_session_set_input", session, scope.text(name), 0, 0),
                ),
            );
        }
    }

    /** @param {number} session @param {import("./tensors.js").Feed} feed */
    #bind(session, feed) {
        this.#core.scoped((scope) => {
            const tensor = scope.put(TENSOR, { ...toC(feed), data: feed.data });
            this.#core.attempt("pum_session_set_input", session, scope.text(feed.name), tensor);
        });
    }

    /** @param {number} session @returns {import("./api").Plan} */
    #describePlan(session) {
        const core = this.#core;
        const plan = core.memory.read(PLAN_INFO, core.call("pum_session_get_plan", session));
        const steps = Array.from({ length: this.#options.profile ? plan.steps : 0 }, (_, index) => {
            const step = core.memory.read(
                STEP_INFO,
                core.call("pum_session_get_step", session, index),
            );
            return { kernel: step.kernel, nodes: step.nodes, milliseconds: step.timeMs };
        });
        const { dispatches, cpuOps, pipelines, deviceBytes } = plan;
        const precision = PRECISIONS[plan.precision] === "fp16" ? "fp16" : "fp32";
        return { precision, dispatches, cpuOps, pipelines, deviceBytes, steps };
    }

    reset() {
        const [session] = this.#sessions.values();
        if (session) this.#core.attempt("pum_session_reset", session);
    }

    release() {
        for (const session of this.#sessions.values())
            this.#core.call("pum_session_release", session);
        this.#sessions.clear();
    }
}
