// The part of WebGPU that src/ uses, for checking it: TypeScript's own library has none of it. What
// some browsers lack is optional.

interface Navigator {
    readonly gpu?: {
        readonly wgslLanguageFeatures?: ReadonlySet<string>;
        requestAdapter(options: { powerPreference: string }): Promise<GPUAdapter | null>;
    };
}

type GPULimits = Record<
    | "maxBufferSize"
    | "maxComputeInvocationsPerWorkgroup"
    | "maxComputeWorkgroupSizeX"
    | "maxComputeWorkgroupStorageSize"
    | "maxComputeWorkgroupsPerDimension"
    | "maxStorageBufferBindingSize"
    | "maxStorageBuffersPerShaderStage"
    | "minStorageBufferOffsetAlignment",
    number
>;

interface GPUAdapterInfo {
    vendor?: string;
    architecture?: string;
    description?: string;
    isFallbackAdapter?: boolean;
    subgroupMinSize?: number;
    subgroupMaxSize?: number;
}

interface GPUAdapter {
    readonly features: ReadonlySet<string>;
    readonly limits: GPULimits;
    readonly info?: GPUAdapterInfo;
    requestDevice(descriptor: object): Promise<GPUDevice>;
}

interface GPUDevice {
    readonly features: ReadonlySet<string>;
    readonly limits: GPULimits;
    readonly adapterInfo?: GPUAdapterInfo;
    readonly lost: Promise<{ reason: string; message: string }>;
    readonly queue: {
        submit(commands: object[]): void;
        writeBuffer(buffer: GPUBuffer, offset: number, data: Uint8Array): void;
    };
    pushErrorScope(filter: string): void;
    popErrorScope(): Promise<{ message: string } | null>;
    createBuffer(descriptor: { size: number; usage: number }): GPUBuffer;
    createQuerySet(descriptor: { type: "timestamp"; count: number }): { destroy(): void };
    createShaderModule(descriptor: { code: string }): GPUShaderModule;
    createBindGroupLayout(descriptor: { entries: object[] }): GPUBindGroupLayout;
    createPipelineLayout(descriptor: { bindGroupLayouts: GPUBindGroupLayout[] }): object;
    createBindGroup(descriptor: { layout: GPUBindGroupLayout; entries: object[] }): object;
    createComputePipeline(descriptor: object): GPUComputePipeline;
    createComputePipelineAsync(descriptor: object): Promise<GPUComputePipeline>;
    createCommandEncoder(): GPUCommandEncoder;
}

interface GPUBuffer {
    readonly size: number;
    readonly usage: number;
    mapAsync(mode: number): Promise<void>;
    getMappedRange(): ArrayBuffer;
    destroy(): void;
}

interface GPUShaderModule {
    getCompilationInfo(): Promise<{
        messages: { type: string; lineNum: number; message: string }[];
    }>;
}

interface GPUBindGroupLayout {
    label: string;
}

interface GPUComputePipeline {
    label: string;
}

interface GPUCommandEncoder {
    beginComputePass(descriptor: { timestampWrites?: object }): GPUComputePassEncoder;
    copyBufferToBuffer(from: GPUBuffer, a: number, to: GPUBuffer, b: number, size: number): void;
    resolveQuerySet(set: object, first: number, count: number, to: GPUBuffer, at: number): void;
    finish(): object;
}

interface GPUComputePassEncoder {
    setPipeline(pipeline: GPUComputePipeline): void;
    setBindGroup(index: number, group: object): void;
    dispatchWorkgroups(x: number, y: number, z: number): void;
    end(): void;
}

declare const GPUBuffer: { prototype: GPUBuffer; new (): never };
declare const GPUBufferUsage: Record<
    "COPY_DST" | "COPY_SRC" | "MAP_READ" | "QUERY_RESOLVE" | "STORAGE",
    number
>;
declare const GPUMapMode: { READ: number };
declare const GPUShaderStage: { COMPUTE: number };
