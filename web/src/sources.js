// Where a model's files come from. The library asks for further files by name, such as the weights
// beside an ncnn model; they are looked for among those that the caller gave, and then beside it.

import { messageOf, PumiceError } from "./errors.js";

/**
 * @typedef {import("./api").Source} Source
 * @typedef {(loaded: number, total: number) => void} OnBytes
 * @typedef {{signal?: AbortSignal, onBytes?: OnBytes}} ReadOptions
 */

/**
 * Node's own modules, in a way that bundlers leave alone.
 * @param {string} name
 */
function builtin(name) {
    return import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);
}

/**
 * A string is a URL, or in Node a path.
 * @param {Source} source
 * @returns {Promise<Source>}
 */
export async function locate(source) {
    if (typeof source !== "string") return source;
    if (!globalThis.location && !/^[a-z][a-z\d+.-]+:/i.test(source))
        return (await builtin("url")).pathToFileURL(source);
    try {
        return new URL(source, globalThis.document?.baseURI ?? globalThis.location?.href);
    } catch (error) {
        throw new PumiceError("BAD_ARGUMENT", `${source} is no URL`, error);
    }
}

/**
 * Its URL, if that has a folder.
 * @param {Source} source
 */
function urlOf(source) {
    const url = source instanceof Response && source.url ? new URL(source.url) : source;
    return url instanceof URL && url.pathname.startsWith("/") ? url : undefined;
}

/** @param {Source} source @param {string} otherwise */
export function nameOf(source, otherwise) {
    const last = urlOf(source)?.pathname.split("/").pop();
    try {
        return (last ? decodeURIComponent(last) : /** @type {File} */ (source).name) || otherwise;
    } catch {
        return otherwise;
    }
}

/**
 * The URL of a file that a model names, which is in its folder or below whatever the name.
 *
 * @param {Source} model
 * @param {string} name
 */
export function beside(model, name) {
    const base = urlOf(model);
    const parts = name.split(/[/\\]/).filter(Boolean).map(encodeURIComponent);
    return base && !parts.includes("..") ? new URL(`./${parts.join("/")}`, base) : undefined;
}

/** The error of a file that does not exist. */
export class Absence extends PumiceError {}

/** @param {ReadableStream<Uint8Array>} stream @param {number} total @param {ReadOptions} options */
async function drain(stream, total, { signal, onBytes }) {
    const reader = stream.getReader();
    const chunks = [];
    let loaded = 0;
    // That also ends a read which is waiting, for a stream that knows nothing of the signal.
    const cancel = () => reader.cancel().catch(() => {});
    if (signal?.aborted) cancel();
    signal?.addEventListener("abort", cancel);
    try {
        for (let next; !(next = await reader.read()).done; ) {
            chunks.push(next.value);
            loaded += next.value.length;
            if (loaded !== total) onBytes?.(loaded, loaded < total ? total : 0);
        }
    } finally {
        signal?.removeEventListener("abort", cancel);
    }
    signal?.throwIfAborted();
    return chunks;
}

/** @param {Response} response @param {ReadOptions} options */
async function readResponse(response, options) {
    const { ok, status, url, headers, body } = response;
    if (!ok) {
        const Failure = status === 404 ? Absence : PumiceError;
        throw new Failure(
            "IO_ERROR",
            `cannot read ${url || "the response"}: HTTP status ${status}`,
        );
    }
    // The length of a compressed response is not that of its content.
    const total = headers.has("Content-Encoding") ? 0 : Number(headers.get("Content-Length"));
    return body ? drain(body, total, options) : [];
}

/** @param {Source} source @param {ReadOptions} options @returns {Promise<Uint8Array[]>} */
async function readLocated(source, options) {
    const { signal } = options;
    if (source instanceof URL && source.protocol === "file:" && !globalThis.location)
        return [await (await builtin("fs/promises")).readFile(source, { signal })];
    if (source instanceof URL) return readResponse(await fetch(source, { signal }), options);
    if (source instanceof Response) return readResponse(source, options);
    if (source instanceof Blob) return drain(source.stream(), source.size, options);
    if (source instanceof ArrayBuffer) return [new Uint8Array(source)];
    if (ArrayBuffer.isView(source))
        return [new Uint8Array(source.buffer, source.byteOffset, source.byteLength)];
    throw new PumiceError("BAD_ARGUMENT", "a file must be a URL, a Response, a Blob or bytes");
}

/**
 * The content in pieces, and its size.
 * @param {Source} source
 * @param {ReadOptions} [options]
 */
export async function read(source, options = {}) {
    try {
        const chunks = await readLocated(await locate(source), options);
        const size = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
        options.signal?.throwIfAborted();
        options.onBytes?.(size, size);
        return { chunks, size };
    } catch (error) {
        if (error instanceof PumiceError || options.signal?.aborted) throw error;
        const Failure = /** @type {any} */ (error)?.code === "ENOENT" ? Absence : PumiceError;
        const name = source instanceof URL ? source : nameOf(source, "the file");
        throw new Failure("IO_ERROR", `cannot read ${name}: ${messageOf(error)}`, error);
    }
}

/** @param {Uint8Array[]} chunks @param {Uint8Array} whole */
export function join(chunks, whole) {
    let done = 0;
    for (const chunk of chunks) {
        whole.set(chunk, done);
        done += chunk.length;
    }
    return whole;
}

/** @param {Source} source */
export async function readAll(source) {
    const { chunks, size } = await read(source);
    return join(chunks, new Uint8Array(size));
}
