// The little of wgpu-native's binary interface that is used, as version 27 has it. No distribution
// ships its headers, and they change with each version; tests/python/test_webgpu.py holds these
// declarations to them.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define WG_VERSION 27

typedef struct wg_object *wg_handle;  // Of any type.

enum {
    WG_SUCCESS = 1,
    WG_PRIMARY_BACKENDS = 0x2D,  // Vulkan, Metal and Direct3D 12, but not OpenGL.
    WG_BACKEND_D3D12 = 4,
    WG_BACKEND_METAL = 5,
    WG_ADAPTER_DISCRETE = 1,
    WG_ADAPTER_INTEGRATED = 2,
    WG_ADAPTER_CPU = 3,
    WG_FEATURE_TIMESTAMPS = 3,
    WG_FEATURE_SUBGROUPS = 0x30021,
    WG_CHAINED_WGSL = 2,
    WG_CHAINED_INSTANCE_EXTRAS = 0x30006,
    WG_SPONTANEOUS = 3,
    WG_ERROR_OUT_OF_MEMORY = 3,
    WG_USAGE_MAP_READ = 0x1,
    WG_USAGE_COPY_FROM = 0x4,
    WG_USAGE_COPY_TO = 0x8,
    WG_USAGE_STORAGE = 0x80,
    WG_USAGE_RESOLVE = 0x200,
    WG_MAP_READ = 1,
    WG_STAGE_COMPUTE = 4,
    WG_BINDING_STORAGE = 3,
    WG_BINDING_READ_ONLY = 4,
    WG_QUERY_TIMESTAMP = 2,
};

typedef struct wg_text {
    const char *data;
    size_t length;
} wg_text;

typedef struct wg_link {
    const void *next;
    uint32_t type;
} wg_link;

// How most descriptors begin.
typedef struct wg_head {
    const wg_link *chain;
    wg_text label;
} wg_head;

typedef struct wg_callback {
    const wg_link *chain;
    uint32_t mode;
    void (*function)(void);
    void *user[2];
} wg_callback;

typedef struct wg_instance_desc {
    const wg_link *chain;
    size_t unused[3];
} wg_instance_desc;

typedef struct wg_instance_extras {
    wg_link link;
    uint64_t backends, flags;
    uint32_t unused[3];
    wg_text compiler_path;
    uint32_t direct3d[2];
    const void *budgets[2];
} wg_instance_extras;

typedef struct wg_adapter_info {
    wg_link *chain;
    wg_text vendor, architecture, device, description;
    uint32_t backend, type, vendor_id, device_id;
} wg_adapter_info;

typedef struct wg_limits {
    wg_link *chain;
    uint32_t of_textures[11], storage_buffers, of_stages[2];
    uint64_t uniform_bytes, binding_bytes;
    uint32_t uniform_alignment, binding_alignment, vertex_buffers;
    uint64_t buffer_bytes;
    uint32_t of_graphics[5], shared_bytes, threads, threads_along[3], groups;
} wg_limits;

typedef struct wg_device_desc {
    wg_head head;
    size_t feature_count;
    const uint32_t *features;
    const wg_limits *limits;
    wg_head queue;
    wg_callback on_loss;
    const wg_link *error_chain;
    void (*on_error)(const wg_handle *device, uint32_t type, wg_text message, void *user, void *);
    void *error_user[2];
} wg_device_desc;

typedef struct wg_buffer_desc {
    wg_head head;
    uint64_t usage, size;
    uint32_t mapped;
} wg_buffer_desc;

typedef struct wg_wgsl_source {
    wg_link link;
    wg_text code;
} wg_wgsl_source;

typedef struct wg_layout_entry {
    const wg_link *chain;
    uint32_t binding;
    uint64_t stages;
    const wg_link *buffer_chain;
    uint32_t type, dynamic;
    uint64_t least_bytes;
    struct {
        const wg_link *chain;
        uint32_t type;
    } sampler;
    struct {
        const wg_link *chain;
        uint32_t unused[3];
    } textures[2];
} wg_layout_entry;

// Of the layout of a group, whose items are its entries, or of a pipeline, whose items are groups'.
typedef struct wg_layout_desc {
    wg_head head;
    size_t count;
    const void *items;
} wg_layout_desc;

typedef struct wg_pipeline_desc {
    wg_head head;
    wg_handle layout;
    const wg_link *stage_chain;
    wg_handle module;
    wg_text entry_point;
    size_t constant_count;
    const void *constants;
} wg_pipeline_desc;

typedef struct wg_group_entry {
    const wg_link *chain;
    uint32_t binding;
    wg_handle buffer;
    uint64_t offset, size;
    wg_handle unused[2];
} wg_group_entry;

typedef struct wg_group_desc {
    wg_head head;
    wg_handle layout;
    size_t count;
    const wg_group_entry *entries;
} wg_group_desc;

typedef struct wg_queries_desc {
    wg_head head;
    uint32_t type, count;
} wg_queries_desc;

typedef struct wg_pass_stamps {
    wg_handle queries;
    uint32_t beginning, end;
} wg_pass_stamps;

typedef struct wg_pass_desc {
    wg_head head;
    const wg_pass_stamps *stamps;
} wg_pass_desc;

typedef struct wg_future {
    uint64_t id;
} wg_future;

// X(result, name after "wgpu", parameters)
#define WG_FUNCTIONS(X)                                                                            \
    X(uint32_t, GetVersion, (void))                                                                \
    X(wg_handle, CreateInstance, (const wg_instance_desc *))                                       \
    X(size_t, InstanceEnumerateAdapters, (wg_handle, const void *, wg_handle *))                   \
    X(uint32_t, AdapterGetInfo, (wg_handle, wg_adapter_info *))                                    \
    X(void, AdapterInfoFreeMembers, (wg_adapter_info))                                             \
    X(uint32_t, AdapterGetLimits, (wg_handle, wg_limits *))                                        \
    X(uint32_t, AdapterHasFeature, (wg_handle, uint32_t))                                          \
    X(wg_future, AdapterRequestDevice, (wg_handle, const wg_device_desc *, wg_callback))           \
    X(wg_handle, DeviceGetQueue, (wg_handle))                                                      \
    X(uint32_t, DevicePoll, (wg_handle, uint32_t, const void *))                                   \
    X(wg_handle, DeviceCreateBuffer, (wg_handle, const wg_buffer_desc *))                          \
    X(wg_handle, DeviceCreateShaderModule, (wg_handle, const wg_head *))                           \
    X(wg_handle, DeviceCreateBindGroupLayout, (wg_handle, const wg_layout_desc *))                 \
    X(wg_handle, DeviceCreatePipelineLayout, (wg_handle, const wg_layout_desc *))                  \
    X(wg_handle, DeviceCreateComputePipeline, (wg_handle, const wg_pipeline_desc *))               \
    X(wg_handle, DeviceCreateBindGroup, (wg_handle, const wg_group_desc *))                        \
    X(wg_handle, DeviceCreateQuerySet, (wg_handle, const wg_queries_desc *))                       \
    X(wg_handle, DeviceCreateCommandEncoder, (wg_handle, const wg_head *))                         \
    X(wg_handle, CommandEncoderBeginComputePass, (wg_handle, const wg_pass_desc *))                \
    X(void, CommandEncoderCopyBufferToBuffer,                                                      \
      (wg_handle, wg_handle, uint64_t, wg_handle, uint64_t, uint64_t))                             \
    X(void, CommandEncoderResolveQuerySet,                                                         \
      (wg_handle, wg_handle, uint32_t, uint32_t, wg_handle, uint64_t))                             \
    X(wg_handle, CommandEncoderFinish, (wg_handle, const wg_head *))                               \
    X(void, ComputePassEncoderSetPipeline, (wg_handle, wg_handle))                                 \
    X(void, ComputePassEncoderSetBindGroup,                                                        \
      (wg_handle, uint32_t, wg_handle, size_t, const uint32_t *))                                  \
    X(void, ComputePassEncoderDispatchWorkgroups, (wg_handle, uint32_t, uint32_t, uint32_t))       \
    X(void, ComputePassEncoderEnd, (wg_handle))                                                    \
    X(void, QueueWriteBuffer, (wg_handle, wg_handle, uint64_t, const void *, size_t))              \
    X(void, QueueSubmit, (wg_handle, size_t, const wg_handle *))                                   \
    X(float, QueueGetTimestampPeriod, (wg_handle))                                                 \
    X(wg_future, BufferMapAsync, (wg_handle, uint64_t, size_t, size_t, wg_callback))               \
    X(const void *, BufferGetConstMappedRange, (wg_handle, size_t, size_t))                        \
    X(void, BufferUnmap, (wg_handle))                                                              \
    X(void, InstanceRelease, (wg_handle))                                                          \
    X(void, AdapterRelease, (wg_handle))                                                           \
    X(void, DeviceRelease, (wg_handle))                                                            \
    X(void, QueueRelease, (wg_handle))                                                             \
    X(void, BufferRelease, (wg_handle))                                                            \
    X(void, ShaderModuleRelease, (wg_handle))                                                      \
    X(void, BindGroupLayoutRelease, (wg_handle))                                                   \
    X(void, PipelineLayoutRelease, (wg_handle))                                                    \
    X(void, ComputePipelineRelease, (wg_handle))                                                   \
    X(void, BindGroupRelease, (wg_handle))                                                         \
    X(void, QuerySetRelease, (wg_handle))                                                          \
    X(void, CommandEncoderRelease, (wg_handle))                                                    \
    X(void, ComputePassEncoderRelease, (wg_handle))                                                \
    X(void, CommandBufferRelease, (wg_handle))

typedef struct wg_functions {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration.
#define WG_FIELD(result, name, parameters) result(*name) parameters;
    WG_FUNCTIONS(WG_FIELD)
} wg_functions;
