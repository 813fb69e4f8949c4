// What the scripts of the tests have at hand, and how they are run. See hosts.py.

const ARRAYS = {
    float32: Float32Array,
    float16: Uint16Array,
    bfloat16: Uint16Array,
    float64: Float64Array,
    int8: Int8Array,
    int16: Int16Array,
    int32: Int32Array,
    int64: BigInt64Array,
    bool: Uint8Array,
    uint8: Uint8Array,
    uint16: Uint16Array,
    uint32: Uint32Array,
    uint64: BigUint64Array,
};

function decode(_, item) {
    if (item?.base64 === undefined) return item;
    const text = atob(item.base64);
    const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
    return { dtype: item.dtype, shape: item.shape, data: new ARRAYS[item.dtype](bytes.buffer) };
}

function encode(_, item) {
    if (!item?.dtype || !(item.data instanceof ARRAYS[item.dtype])) return item;
    const bytes = new Uint8Array(item.data.buffer);
    let text = "";
    for (let at = 0; at < bytes.length; at += 4096)
        text += String.fromCharCode(...bytes.subarray(at, at + 4096));
    return { dtype: item.dtype, shape: item.shape, base64: btoa(text) };
}

const helpers = {
    /** How a promise or a function fails. */
    async failure(action) {
        try {
            await (typeof action === "function" ? action() : action);
            return "it succeeds";
        } catch (error) {
            return `${error.status ?? error.name}: ${error.message}`;
        }
    },

    /** A device with WebGPU's default limits and no features. */
    async plainDevice() {
        return (await navigator.gpu.requestAdapter()).requestDevice();
    },

    /** `content` is a typed array or a size. */
    makeBuffer(device, content, usage = ["STORAGE", "COPY_SRC", "COPY_DST"]) {
        const buffer = device.createBuffer({
            size: content.byteLength ?? content,
            usage: usage.reduce((flags, name) => flags | GPUBufferUsage[name], 0),
            mappedAtCreation: true,
        });
        if (content.buffer)
            new Uint8Array(buffer.getMappedRange()).set(new Uint8Array(content.buffer));
        buffer.unmap();
        return buffer;
    },

    async readTensor(device, { dtype, shape, buffer, offset = 0 }) {
        const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
        const copy = device.createBuffer({ size: buffer.size, usage });
        const encoder = device.createCommandEncoder();
        encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
        device.queue.submit([encoder.finish()]);
        await copy.mapAsync(GPUMapMode.READ);
        const count = shape.reduce((product, size) => product * size, 1);
        return {
            dtype,
            shape,
            data: new ARRAYS[dtype](copy.getMappedRange(), offset, count).slice(),
        };
    },

    /** Counts the calls of some methods of an object. */
    spy(object, ...names) {
        const counts = {};
        for (const name of names) {
            const method = object[name].bind(object);
            counts[name] = 0;
            object[name] = (...parameters) => (counts[name]++, method(...parameters));
        }
        return counts;
    },
};

export async function perform(pumice, request) {
    const AsyncFunction = perform.constructor;
    const { body, values } = JSON.parse(request, decode);
    const scope = { pumice, ...helpers, ...values };
    try {
        const result = await new AsyncFunction(...Object.keys(scope), body)(
            ...Object.values(scope),
        );
        return JSON.stringify({ result }, encode);
    } catch ({ name, status = null, message, stack = message }) {
        return JSON.stringify({ error: { name, status, message, stack } });
    }
}
