/** The names of `pum_status`, by number. */
export const STATUSES = /** @type {const} */ ([
    "OK",
    "PENDING",
    "BAD_ARGUMENT",
    "NO_MEMORY",
    "IO_ERROR",
    "BAD_MODEL",
    "UNSUPPORTED",
    "BAD_INPUT",
    "NO_DEVICE",
    "DEVICE_ERROR",
    "DEVICE_LOST",
    "OVERFLOW",
    "CANCELLED",
]);
export const OK = 0;
export const PENDING = 1;

/** @typedef {import("./api").Status} Status */

export class PumiceError extends Error {
    /** @param {Status} status @param {string} message @param {unknown} [cause] */
    constructor(status, message, cause) {
        super(message, cause === undefined ? {} : { cause });
        this.name = "PumiceError";
        this.status = status;
    }
}

/** @param {unknown} error @param {...Status} statuses */
export function hasStatus(error, ...statuses) {
    return error instanceof PumiceError && statuses.includes(error.status);
}

/** @param {unknown} error */
export function messageOf(error) {
    return String(/** @type {Error | undefined} */ (error)?.message ?? error);
}
