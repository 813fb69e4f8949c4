// The structs of the public headers, which only ever grow at their ends. Those that are only read
// stop at the last field of interest.

import {
    array,
    bool,
    chars,
    double,
    int,
    int64,
    options,
    sparse,
    struct,
    text,
    word,
} from "./memory.js";

export const MAX_RANK = 8;
const dims = array(int64, MAX_RANK);

export const ERROR = struct({ status: int, message: chars(2044) });
export const TENSOR = struct({ dtype: int, rank: int, shape: dims, data: word });

export const [INTEGRATED, SOFTWARE] = [2, 4]; // Of `pum_device_kind`.
export const DEVICE_INFO = struct({ id: text, name: text, driver: text, kind: int });
export const DEVICE_OPTIONS = options({
    device: text,
    cache: text,
    mask: text,
    threads: int,
    log: word,
});

export const MODEL_OPTIONS = options({
    weights: text,
    randomWeights: bool,
    customOps: word,
    customOpCount: word,
    limits: text,
});
export const VALUE_INFO = struct({
    name: text,
    node: word,
    op: word,
    dtype: int,
    rank: int,
    shape: dims,
    suggestedShape: dims,
});

export const PRECISIONS = /** @type {const} */ (["auto", "fp32", "fp16"]);
export const SESSION_OPTIONS = options({
    precision: int,
    noFallback: bool,
    profile: bool,
    outputs: word,
    outputCount: word,
    method: text,
    exactSizes: bool,
    shareState: word,
});
export const PLAN_INFO = struct({
    precision: int,
    steps: word,
    dispatches: word,
    barriers: word,
    cpuOps: word,
    pipelines: word,
    pipelinesCompiled: word,
    deviceBytes: int64,
});
export const STEP_INFO = struct({
    kind: int,
    kernel: text,
    nodes: text,
    flops: int64,
    bytes: int64,
    startMs: double,
    timeMs: double,
});

const arrayFields = {
    dtype: int,
    rank: int,
    shape: dims,
    data: word,
    buffer: word,
    offset: int64,
    image: word,
};
export const ARRAY = struct(arrayFields);
export const ARGUMENT = sparse({ name: text, array: sparse(arrayFields), sampler: word });
export const MODEL_CALL = options({
    inputs: word,
    outputs: word,
    inputCount: word,
    outputCount: word,
    precision: int,
    shareState: word,
});

// Those of src/gpu/webgpu/driver.h are whole, and core/exports.c holds them to their sizes in C.

export const ADAPTER = struct({
    name: chars(128),
    driver: chars(128),
    kind: int,
    maxThreads: int,
    maxGroups: int,
    maxSharedBytes: int,
    maxBindings: int,
    bindingAlignment: int,
    maxBindingBytes: int64,
    maxBufferBytes: int64,
    subgroupSize: int,
    timestamps: bool,
    directives: bool,
    dots: bool,
});
export const RANGE = struct({ buffer: word, offset: int64, size: int64 });
export const COMMAND = struct({
    action: int,
    pipeline: word,
    bindings: word,
    timestamps: word,
    grid: array(word, 3),
    stamp: word,
    from: RANGE,
    to: RANGE,
});
export const PIECE = struct({ to: word, offset: word, size: word });
