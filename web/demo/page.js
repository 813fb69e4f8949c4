// The demo: whenever the model, the picture or a setting changes, it runs and shows the result.

import { makeArray, planesOf, resize, toTensor } from "./pictures.js";
import { card, draw, element, viewOutput } from "./views.js";

/**
 * @typedef {import("./worker.js").Requests} Requests
 * @typedef {Awaited<ReturnType<Requests["load"]>>} Facts
 * @typedef {import("./pictures.js").Settings} Settings
 */

const MODEL_FILE = /\.(param|param\.bin|onnx|b?pte|vgf)$/i;
const MOST_SIDE = 1024;
// Networks that halve a picture several times take only multiples of this.
const SIDE_STEP = 32;

const byId = (/** @type {string} */ id) =>
    /** @type {HTMLInputElement} */ (document.getElementById(id));
/** @param {string} id @param {string} text */
const show = (id, text) => (byId(id).textContent = text);
/** @param {string} text */
const note = (text) =>
    byId("notes").append(element("li", "", text[0].toUpperCase() + text.slice(1)));
/** @param {number} ms */
const duration = (ms) =>
    ms < 1000 ? `${ms.toFixed(ms < 100 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`;

const chosen = {
    /** @type {File | string} */ model: "denoise.param",
    /** @type {File[]} */ beside: [],
    /** @type {File | string} */ picture: "noisy.png",
    /** @type {File | undefined} */ labels: undefined,
};
/**
 * Null if the model must be loaded.
 * @type {Promise<Facts> | null}
 */
let loading = null;
/** @type {string[]} */
let warnings = [];

// The worker --------------------------------------------------------------------------------------

const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
// A worker that cannot start would leave every request unanswered.
const broken = new Promise((resolve) => (worker.onerror = resolve));

/** @param {string} text @param {number} [share] */
function showStatus(text, share) {
    show("status-text", text);
    if (Number.isFinite(share)) byId("progress").setAttribute("value", String(share));
    else byId("progress").removeAttribute("value");
}

/** @param {import("pumice").Progress} progress */
function showProgress(progress) {
    const { loaded, total } = progress;
    if (progress.phase === "download") showStatus(`Reading ${progress.file}`, loaded / total);
    else if (loaded < total)
        showStatus(`Compiling kernel ${loaded + 1} of ${total}`, loaded / total);
    else showStatus("Running");
}

/**
 * @template {keyof Requests} R
 * @param {R} request
 * @param {Parameters<Requests[R]>} parameters
 * @returns {Promise<Awaited<ReturnType<Requests[R]>>>}
 */
function ask(request, ...parameters) {
    return new Promise((resolve, reject) => {
        worker.onmessage = ({ data }) => {
            if (data.progress) showProgress(data.progress);
            else if (data.warning) warnings.push(data.warning);
            else if (data.failure) reject(data.failure);
            else resolve(data.answer);
        };
        broken.then(() => reject(new Error("worker.js is missing, or needs a newer browser.")));
        worker.postMessage({ request, parameters });
    });
}

// Running -----------------------------------------------------------------------------------------

/** @param {File | string} source */
const nameOf = (source) => (typeof source === "string" ? source : source.name);

async function loadModel() {
    const { model, beside } = chosen;
    warnings = [];
    show("model-name", nameOf(model));
    show("model-facts", "");
    showStatus("Loading");
    const facts = await ask("load", model, {
        device: /** @type {any} */ (byId("device").value),
        precision: /** @type {any} */ (byId("precision").value),
        weights: beside.length === 1 ? beside[0] : undefined,
        files: Object.fromEntries(beside.map((file) => [file.name, file])),
    });
    const count = facts.inputs.length;
    show("model-facts", `${facts.format}, ${count} input${count === 1 ? "" : "s"}`);
    return facts;
}

async function loadPicture() {
    const { picture } = chosen;
    const blob = typeof picture === "string" ? await (await fetch(picture)).blob() : picture;
    const bitmap = await createImageBitmap(blob, { colorSpaceConversion: "none" }).catch(() => {
        throw new Error(`${nameOf(picture)} is no picture that this browser reads.`);
    });
    show("picture-name", nameOf(picture));
    show("picture-facts", `${bitmap.width} × ${bitmap.height}`);
    return bitmap;
}

/** @returns {Settings} */
function readSettings() {
    const size = byId("size").value.match(/\d+/g)?.map(Number);
    return {
        range: byId("range").value,
        bgr: byId("order").value === "bgr",
        size: size?.length === 2 ? size : null,
    };
}

/**
 * A tensor for each input: the picture for those that can hold one, and zeros for the rest.
 *
 * @param {Facts} facts
 * @param {ImageBitmap} picture
 * @param {Settings} settings
 * @param {number} step
 */
function makeInputs(facts, picture, settings, step) {
    const scale = Math.min(1, MOST_SIDE / Math.max(picture.width, picture.height));
    const own = [picture.width, picture.height].map(
        (side) => Math.max(1, Math.round((side * scale) / step)) * step,
    );
    return facts.inputs.map((input) => {
        const { name, dtype, shape, suggestedShape } = input;
        const planes = planesOf(shape ?? suggestedShape);
        if (!planes) {
            const sizes = (suggestedShape ?? shape ?? [1]).map((size) => (size < 0 ? 1 : size));
            const data = makeArray(
                dtype,
                sizes.reduce((product, size) => product * size, 1),
            );
            return { name, tensor: { dtype, shape: sizes, data } };
        }
        const suggested = suggestedShape && planesOf(suggestedShape);
        const wanted = settings.size ?? (suggested ? [suggested.width, suggested.height] : own);
        const [width, height] = [planes.width, planes.height].map((side, axis) =>
            side < 0 || !shape ? wanted[axis] : side,
        );
        const image = resize(picture, width, height);
        return { name, tensor: toTensor(image, input, planes, settings), image };
    });
}

/** @param {Facts} facts @param {ImageBitmap} picture @param {Settings} settings */
async function runModel(facts, picture, settings) {
    /** @param {number} step */
    const attempt = async (step) => {
        const inputs = makeInputs(facts, picture, settings, step);
        const tensors = Object.fromEntries(inputs.map(({ name, tensor }) => [name, tensor]));
        return { inputs, ...(await ask("run", tensors)) };
    };
    showStatus("Running");
    return attempt(1).catch((error) =>
        error.status === "BAD_INPUT" ? attempt(SIDE_STEP) : Promise.reject(error),
    );
}

/** @param {Facts} facts @param {Awaited<ReturnType<typeof runModel>>} result */
function showFigures({ device }, { ms, runs, firstMs, plan }) {
    const onGpu = device.kind === "webgpu";
    show("device-name", onGpu ? device.name : "CPU");
    const engine = !onGpu ? "WebAssembly" : device.software ? "WebGPU in software" : "WebGPU";
    show("device-note", `${engine}, ${plan?.precision}`);
    show("time", duration(ms));
    show("time-note", runs > 1 ? `Median of ${runs}, with all copies` : "With all copies");
    show("first-time", duration(firstMs));
    show(
        "first-note",
        onGpu
            ? `${plan?.pipelines} kernels, ${plan?.dispatches} dispatches`
            : `${plan?.cpuOps} ops`,
    );
}

async function update() {
    const settings = readSettings();
    const picture = await loadPicture();
    const facts = await (loading ??= loadModel());
    const labels = (await chosen.labels?.text())?.split(/\r?\n/) ?? [];
    const result = await runModel(facts, picture, settings);
    showFigures(facts, result);
    byId("views").replaceChildren(
        ...result.inputs.flatMap(({ name, tensor, image }) =>
            image ? [card("Input", name, tensor, draw(image))] : [],
        ),
        ...Object.entries(result.outputs).map(([name, tensor]) =>
            viewOutput(name, tensor, settings, labels),
        ),
    );
    for (const { name, image } of result.inputs)
        if (!image) note(`the input "${name}" is no picture, and is given zeros`);
    warnings.forEach(note);
}

let outdated = false;

/** Changes that come during a run lead to one more. */
async function refresh() {
    outdated = true;
    const { dataset } = document.body;
    if (dataset.state === "busy") return;
    let state = (dataset.state = "busy");
    while (outdated) {
        outdated = false;
        byId("notes").replaceChildren();
        state = await update().then(
            () => "done",
            (error) => {
                loading = null;
                byId("views").replaceChildren();
                for (const figure of document.querySelectorAll("dd"))
                    figure.textContent = figure.matches("dt + dd") ? "–" : "";
                showStatus(error.message);
                return "failed";
            },
        );
    }
    dataset.state = state;
}

// Choosing ----------------------------------------------------------------------------------------

/**
 * Sorts files into a picture, labels, a model and what belongs to that.
 * @param {File[]} files
 */
function choose(files) {
    if (files.length === 0) return;
    const picture = files.find(({ type }) => type.startsWith("image/"));
    const labels = files.find(({ name }) => name.endsWith(".txt"));
    const rest = files.filter((file) => file !== picture && file !== labels);
    const model = rest.find(({ name }) => MODEL_FILE.test(name));
    // Weights may follow their model.
    const follows =
        !model && document.body.dataset.state === "failed" && chosen.model instanceof File;
    if (rest.length > 0) {
        if (!follows) Object.assign(chosen, { model: model ?? rest[0], labels: undefined });
        chosen.beside = rest.filter((file) => file !== chosen.model);
        loading = null;
    }
    chosen.picture = picture ?? chosen.picture;
    chosen.labels = labels ?? chosen.labels;
    refresh();
}

byId("controls").addEventListener("change", ({ target }) => {
    const control = /** @type {HTMLInputElement} */ (target);
    if (control.id === "device" || control.id === "precision") loading = null;
    if (!control.files) return void refresh();
    choose([...control.files]);
    control.value = "";
});
byId("controls").addEventListener("submit", (event) => {
    event.preventDefault();
    refresh();
});
document.addEventListener("paste", (event) => choose([...(event.clipboardData?.files ?? [])]));
for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    addEventListener(type, (event) => {
        event.preventDefault();
        document.body.classList.toggle("dragging", type === "dragover");
        if (type === "drop") choose([...(event.dataTransfer?.files ?? [])]);
    });
}

refresh();
