// What is under way on a device, and the errors that WebGPU reports late. Whatever one call of the
// library does to the device lies within error scopes, and a read ends only when all scopes so far
// have been found empty.

import { PumiceError } from "./errors.js";

const SCOPES = ["validation", "internal", "out-of-memory"];

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export class Watch {
    #gpu;
    /** @type {Set<Promise<unknown>>} */
    #underWay = new Set();
    #scopesOpen = false;
    #scopesAwaited = 0;
    /**
     * What a scope has caught, until a read reports it.
     * @type {PumiceError | undefined}
     */
    #failure;

    /** @param {import("./devices.js").Gpu} gpu */
    constructor(gpu) {
        this.#gpu = gpu;
    }

    /** The device, within error scopes. Only for use during a call of the library. */
    get device() {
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
        this.track(
            Promise.all(popped).then(([memory, internal, validation]) => {
                this.#scopesAwaited--;
                const error = memory ?? internal ?? validation;
                const status = memory ? "NO_MEMORY" : "DEVICE_ERROR";
                if (error)
                    this.#failure ??= new PumiceError(status, `WebGPU: ${error.message.trim()}`);
            }),
        );
    }

    get awaitsErrors() {
        return this.#scopesAwaited > 0;
    }

    takeFailure() {
        const failure = this.#failure;
        this.#failure = undefined;
        return failure;
    }

    /** @param {Promise<unknown>} promise */
    track(promise) {
        const tracked = promise.finally(() => this.#underWay.delete(tracked));
        this.#underWay.add(tracked);
    }

    /** Resolves when polling may have something new to say. */
    advance() {
        return this.#underWay.size ? Promise.race(this.#underWay) : sleep(0);
    }

    /** Resolves when nothing is under way, and forgets the errors of what was. */
    async settle() {
        while (this.#underWay.size) await this.advance();
        this.#failure = undefined;
    }
}
