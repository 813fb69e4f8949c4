// The container: a header, three FlatBuffers and the constants. Once it has been read, every index
// here is in range, every shape is valid but for its free dimensions, and a constant is as long as
// its resource says.
#pragma once

#include "base/arena.h"
#include "base/file.h"
#include "graph/shape.h"
#include "import/policy.h"

#define VGF_NONE (-1)

// Loading -----------------------------------------------------------------------------------------

// Failure is sticky: after the first, every call does nothing and gives zeros.
typedef struct vgf_loader {
    pum_arena *arena;  // The model's.
    pum_error *error;
    pum_status status;
    int64_t budget;  // Tables may be shared, so a small file could ask for any amount of memory.
    pum_policy *policy;
} vgf_loader;

vgf_loader pum_vgf_start_loading(pum_bytes file, pum_policy *policy, pum_arena *arena,
                                 pum_error *error);

// Counts a node against their limit. False after any failure.
bool pum_vgf_count_node(vgf_loader *loader);

// Records a failure unless there is one already, and gives false.
bool pum_vgf_fail(vgf_loader *loader, pum_status status, const char *format, ...) PUM_PRINTF(3, 4);

// Fails with PUM_BAD_MODEL and this message unless `condition` holds. False after any failure.
#define pum_vgf_expect(loader, condition, ...)                                                     \
    ((condition) ? (loader)->status == PUM_OK                                                      \
                 : (pum_vgf_fail(loader, PUM_BAD_MODEL, __VA_ARGS__), false))

// Takes from the budget what is allocated elsewhere. False after any failure.
bool pum_vgf_spend(vgf_loader *loader, int64_t count, size_t size);

// Zeroed room that lasts as long as the model. NULL after any failure.
void *pum_vgf_alloc(vgf_loader *loader, int64_t count, size_t size);
#define VGF_NEW(loader, type, count) ((type *)pum_vgf_alloc(loader, count, sizeof(type)))

// Gives `memory`, and fails if that is NULL.
void *pum_vgf_check_memory(vgf_loader *loader, void *memory);

// The file ----------------------------------------------------------------------------------------

typedef struct vgf_module {
    const char *name, *entry;
    bool is_graph;
    const char *language;  // "GLSL" or "HLSL" if it holds source text, and otherwise NULL.
    pum_bytes code;        // SPIR-V, at any address. Empty if the application is to supply it.
} vgf_module;

// VkDescriptorType values.
enum {
    VGF_COMBINED_IMAGE = 1,
    VGF_SAMPLED_IMAGE = 2,
    VGF_STORAGE_IMAGE = 3,
    VGF_UNIFORM_BUFFER = 6,
    VGF_STORAGE_BUFFER = 7,
    VGF_TENSOR = 1000460000,
};

typedef enum vgf_category { VGF_INPUT, VGF_OUTPUT, VGF_INTERMEDIATE, VGF_CONSTANT } vgf_category;

// Vulkan's enums, as the file has them.
typedef struct vgf_sampler {
    uint32_t min_filter, mag_filter, address_u, address_v, border;
} vgf_sampler;

typedef struct vgf_resource {
    vgf_category category;
    uint32_t descriptor;  // Means nothing for a constant.
    uint32_t format;      // A VkFormat...
    pum_dtype dtype;      // ...which has this many components of this type. A normalised one counts
    int components;       // as the integer that holds it. The shape counts components, not texels.
    pum_shape shape;      // -1 for a free dimension.
    bool has_strides;
    int64_t strides[PUM_MAX_RANK];  // In bytes, as the file has them.
    const vgf_sampler *sampler;     // Or NULL.
    int64_t alias_group;            // Or VGF_NONE.
    int memory;                     // The first resource of its alias group, or else itself.
    int constant;                   // The one that fills it, or VGF_NONE.
} vgf_resource;

typedef struct vgf_constant {
    int resource;
    const void *data;  // At any address.
} vgf_constant;

typedef struct vgf_slot {
    uint32_t set, binding;  // The set is known only in a segment's `slots`.
    int resource;
    const char *name;  // Of the file's own inputs and outputs; may be empty.
} vgf_slot;

typedef struct vgf_slots {
    const vgf_slot *items;
    int count;
} vgf_slots;

// What a graph's OpGraphConstantARM names.
typedef struct vgf_constant_id {
    uint32_t id;
    int constant;
} vgf_constant_id;

typedef struct vgf_segment {
    const char *name;
    const vgf_module *module;
    vgf_slots slots;                      // Of all its descriptor sets.
    const vgf_constant_id *constant_ids;  // Sorted. Without any, ids are indices of constants.
    int constant_id_count;
    uint32_t groups[3];  // A shader's workgroups; zeros if the file gives none.
} vgf_segment;

typedef struct vgf_file {
    const vgf_module *modules;
    const vgf_resource *resources;
    const vgf_constant *constants;
    const vgf_segment *segments;
    int module_count, resource_count, constant_count, segment_count;
    vgf_slots inputs, outputs;
} vgf_file;

bool pum_vgf_recognize(pum_bytes bytes);

// `out` points into `bytes`. False after a failure.
bool pum_vgf_read_file(vgf_loader *loader, pum_bytes bytes, vgf_file *out);

// The resource that a segment binds there, or VGF_NONE.
int pum_vgf_find_slot(const vgf_segment *segment, uint32_t set, uint32_t binding);

// The constant that a graph of the segment knows by `id`, or NULL.
const vgf_constant *pum_vgf_find_constant(const vgf_file *file, const vgf_segment *segment,
                                          uint32_t id);

// Whether `shape` is `declared`, where that is not free.
bool pum_vgf_shape_fits(const pum_shape *shape, const pum_shape *declared);

// formats.c: sets `dtype` and `components` from the format. False after a failure.
bool pum_vgf_decode_format(vgf_loader *loader, vgf_resource *resource);
