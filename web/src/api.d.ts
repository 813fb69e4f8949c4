// Pumice runs a neural network from the file it came in, on WebGPU or else on the CPU.
//
//     import * as pumice from "pumice";
//
//     const model = await pumice.load("net.onnx");
//     const { scores } = await model.run({ image: { data: pixels, shape: [1, 3, 224, 224] } });
//     await model.release();

declare global {
    // These merge with WebGPU's own declarations, where a project has them.
    interface GPUAdapter {}
    interface GPUBuffer {
        unmap(): undefined;
    }
    interface GPUDevice {
        destroy(): undefined;
    }
}

/** Reads an ncnn, ONNX, ExecuTorch or VGF model, whose format is told from its content. */
export function load(model: Source, options?: LoadOptions): Promise<Model>;

/** A string is a URL, or in Node a path. */
export type Source = string | URL | Response | Blob | ArrayBuffer | ArrayBufferView;

export interface LoadOptions {
    /**
     * "auto", the default, takes a real GPU, or else the CPU with a warning. "webgpu" takes any
     * adapter, a software one included. A GPUDevice is used with the limits that it has.
     */
    device?: "auto" | "cpu" | "webgpu" | GPUDevice;
    /** "auto", the default, is fp16 on a real GPU until a value overflows, and else fp32. */
    precision?: Precision;
    /** ncnn's .bin, ONNX's external data or a .ptd, unless it lies beside the model's URL. */
    weights?: Source;
    /** Files that the model may ask for by name. Any other is sought beside its URL. */
    files?: Record<string, Source>;
    /** Times each step of a run; see `Plan.steps`. Runs become slower. */
    profile?: boolean;
    /** Features to leave unused and limits to lower, such as "no-subgroups,max-bindings=8". */
    mask?: string;
    /** Limits on what the file may ask for, in place of the defaults, such as "tensor=2G". */
    limits?: string;
    /** Where pumice.wasm is, if not beside this module. Only the first load reads it. */
    wasm?: Source;
    /** Ends the downloads, and the load with the signal's reason. */
    signal?: AbortSignal;
    /** Hears of downloads during the load, and of kernels whenever a run compiles some. */
    onProgress?(progress: Progress): void;
    /** The default writes to the console. */
    onWarning?(message: string): void;
}

export type Precision = "auto" | "fp32" | "fp16";

/** In bytes or in kernels. A download's `total` is 0 while it is unknown. */
export type Progress =
    | { phase: "download"; file: string; loaded: number; total: number }
    | { phase: "compile"; loaded: number; total: number };

/** For `adapter.requestDevice()`: the features and limits that Pumice gains from. */
export function deviceDescriptor(adapter: GPUAdapter): DeviceDescriptor;

export interface DeviceDescriptor {
    requiredFeatures: ("subgroups" | "timestamp-query")[];
    requiredLimits: Record<string, number>;
}

// Models ------------------------------------------------------------------------------------------

/** Calls may overlap: they take effect one by one, in the order in which they were made. */
export interface Model {
    readonly format: string;
    readonly device: DeviceInfo;
    readonly inputs: readonly ValueInfo[];
    readonly outputs: readonly ValueInfo[];
    /** The programs of a .pte file. Other formats have none. */
    readonly methods: readonly Method[];
    /** What the last run did. Null before the first, and after one with GPUBuffers. */
    readonly plan: Plan | null;

    /**
     * Computes the outputs. The first run for a shape compiles kernels, in the background. Typed
     * arrays are copied before this returns; leave GPUBuffers alone until the promise settles.
     */
    run(inputs: Inputs, options?: RunOptions & { into?: never }): Promise<Record<string, Tensor>>;
    run(inputs: Inputs, options: RunOptions): Promise<Record<string, Tensor | DeviceTensor>>;

    /** What a run would give, to size GPUBuffers by. Fails if that depends on computed data. */
    inferOutputs(
        inputs: Record<string, Input | Partial<Layout>>,
        options?: RunOptions,
    ): Record<string, Layout>;

    /** Gives the state of a .pte model, such as a cache of keys and values, its first content. */
    reset(): Promise<void>;

    /** Frees all memory once the runs that were started have ended. */
    release(): Promise<void>;
}

export interface RunOptions {
    /** The default is "forward", or else the first. All methods have one state. */
    method?: string;
    /** The values to compute, inner ones included. The default is the model's outputs. */
    outputs?: readonly string[];
    /** Outputs that are to be written to GPUBuffers, and stay off the host. */
    into?: Record<string, GPUBuffer | { buffer: GPUBuffer; offset?: number }>;
}

export interface DeviceInfo {
    kind: "webgpu" | "cpu";
    name: string;
    /** Whether it is a WebGPU adapter that runs on the CPU. */
    software: boolean;
    /** The device that GPUBuffers must belong to. */
    gpu: GPUDevice | null;
}

export interface ValueInfo {
    name: string;
    dtype: DType;
    /** With -1 for a free dimension. Null if the file does not tell. */
    shape: number[] | null;
    suggestedShape: number[] | null;
}

export interface Method {
    name: string;
    inputs: ValueInfo[];
    outputs: ValueInfo[];
}

export interface Plan {
    precision: "fp32" | "fp16";
    dispatches: number;
    cpuOps: number;
    pipelines: number;
    deviceBytes: number;
    /** Empty without `profile`. */
    steps: { kernel: string; nodes: string; milliseconds: number }[];
}

// Tensors -----------------------------------------------------------------------------------------

export type DType =
    | "float32" | "float16" | "bfloat16" | "float64" | "bool"
    | "int8" | "int16" | "int32" | "int64" | "uint8" | "uint16" | "uint32" | "uint64";

/** A bool is a byte. Floats of 16 bits come out as their bits, in a Uint16Array. */
export type TypedArray =
    | Float32Array | Float64Array | Int8Array | Int16Array | Int32Array | BigInt64Array
    | Uint8Array | Uint8ClampedArray | Uint16Array | Uint32Array | BigUint64Array;

/** Dense and row-major, in the model's own order of axes. */
export interface Layout {
    dtype: DType;
    shape: number[];
}

export interface Tensor extends Layout {
    data: TypedArray;
}

export interface DeviceTensor extends Layout {
    buffer: GPUBuffer;
    /** In bytes: a multiple of 4. */
    offset: number;
}

/**
 * The shape may be left out where the model fixes it, or for a typed array all but one dimension.
 * The type is the model's if the array can hold that, and else the array's.
 */
export type Input =
    | TypedArray
    | GPUBuffer
    | ({ data: TypedArray } & Partial<Layout>)
    | ({ buffer: GPUBuffer; offset?: number } & Partial<Layout>);

export type Inputs = Record<string, Input>;

// Errors ------------------------------------------------------------------------------------------

export type Status =
    | "BAD_ARGUMENT" | "NO_MEMORY" | "IO_ERROR" | "BAD_MODEL" | "UNSUPPORTED" | "BAD_INPUT"
    | "NO_DEVICE" | "DEVICE_ERROR" | "DEVICE_LOST" | "OVERFLOW" | "CANCELLED";

/** What every failure is. The message names the cause and, where there is one, the fix. */
export class PumiceError extends Error {
    readonly status: Status;
}
