// Chooses between WebGPU and the CPU. The models that bring no GPUDevice share one.

import { messageOf, PumiceError } from "./errors.js";

/** Those that bound what a model can do, and are asked for in full. */
const LIMITS = /** @type {const} */ ([
    "maxBufferSize",
    "maxStorageBufferBindingSize",
    "maxStorageBuffersPerShaderStage",
    "maxComputeWorkgroupStorageSize",
    "maxComputeInvocationsPerWorkgroup",
    "maxComputeWorkgroupSizeX",
    "maxComputeWorkgroupsPerDimension",
]);
const FEATURES = /** @type {const} */ (["subgroups", "timestamp-query"]);

/** A GPUDevice, and whether it is lost. */
export class Gpu {
    /** @type {PumiceError | undefined} */
    loss;

    /** @param {GPUDevice} device @param {GPUAdapterInfo} [info] */
    constructor(device, info = device.adapterInfo ?? {}) {
        this.device = device;
        this.info = info;
        this.lost = device.lost.then(({ message, reason }) => {
            const advice = "load the model again";
            const text = `the GPU device is lost (${message || reason}); ${advice}`;
            this.loss = new PumiceError("DEVICE_LOST", text);
        });
    }
}

/** @type {WeakMap<GPUDevice, Gpu>} */
const borrowed = new WeakMap();
/** @type {Promise<Gpu> | undefined} */
let shared;

/** @param {GPUAdapter} adapter @returns {import("./api").DeviceDescriptor} */
export function deviceDescriptor(adapter) {
    return {
        requiredFeatures: FEATURES.filter((name) => adapter.features.has(name)),
        requiredLimits: Object.fromEntries(LIMITS.map((name) => [name, adapter.limits[name]])),
    };
}

async function request() {
    const gpu = globalThis.navigator?.gpu;
    if (!gpu && globalThis.isSecureContext === false)
        throw new PumiceError("NO_DEVICE", "WebGPU needs a page from https: or localhost");
    if (!gpu) throw new PumiceError("NO_DEVICE", "there is no WebGPU here");
    const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) throw new PumiceError("NO_DEVICE", "WebGPU offers no adapter");
    try {
        return new Gpu(await adapter.requestDevice(deviceDescriptor(adapter)), adapter.info);
    } catch (error) {
        throw new PumiceError("NO_DEVICE", `WebGPU gives no device: ${messageOf(error)}`, error);
    }
}

/** @returns {Promise<Gpu>} */
async function sharedGpu() {
    const known = shared;
    const gpu = await known?.catch(() => undefined);
    if (gpu && !gpu.loss) return gpu;
    if (!shared || shared === known) shared = request();
    return shared;
}

/** @param {GPUDevice} device */
function borrow(device) {
    if (!device?.queue) {
        const message = `there is no device ${device}; use "auto", "cpu", "webgpu" or a GPUDevice`;
        throw new PumiceError("BAD_ARGUMENT", message);
    }
    const gpu = borrowed.get(device) ?? new Gpu(device);
    borrowed.set(device, gpu);
    return gpu;
}

/**
 * No `gpu` means the CPU, and `excuse` then says why if it was not asked for.
 *
 * @param {import("./api").LoadOptions["device"]} choice
 * @returns {Promise<{gpu: Gpu | null, excuse?: string}>}
 */
export async function chooseDevice(choice = "auto") {
    if (choice === "cpu") return { gpu: null };
    if (choice === "webgpu") return { gpu: await sharedGpu() };
    if (choice !== "auto") return { gpu: borrow(choice) };
    try {
        const gpu = await sharedGpu();
        const excuse = `WebGPU's adapter is software; ask for the device "webgpu" to use it`;
        return gpu.info.isFallbackAdapter ? { gpu: null, excuse } : { gpu };
    } catch (error) {
        return { gpu: null, excuse: messageOf(error) };
    }
}
