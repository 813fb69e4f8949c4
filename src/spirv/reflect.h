// What a compute shader expects of its caller: bindings, constants, and room on the device.
// Results lie in the arena or in the module. Names are "" where the module has been stripped.
#pragma once

#include "spirv/module.h"

// In place of a pum_dtype: there is no single type of element.
#define PUM_SPV_MIXED (-1)

typedef enum pum_spv_kind {
    PUM_SPV_STORAGE_BUFFER,
    PUM_SPV_UNIFORM_BUFFER,
    PUM_SPV_STORAGE_IMAGE,
    PUM_SPV_SAMPLED_IMAGE,   // Without a sampler: GLSL's texture2D.
    PUM_SPV_COMBINED_IMAGE,  // With one: sampler2D.
    PUM_SPV_SAMPLER,
    PUM_SPV_STORAGE_TEXELS,
    PUM_SPV_UNIFORM_TEXELS,
    PUM_SPV_TENSOR,  // No driver is to see one; tensors.h turns them into storage buffers.
} pum_spv_kind;

// Such as "a storage buffer".
const char *pum_spv_kind_name(pum_spv_kind kind);

// Variables that share a set and a number are one binding, with the names of the first.
typedef struct pum_spv_binding {
    uint32_t set, number;
    const char *name;    // Of the variable.
    const char *block;   // Of a buffer's struct.
    const char *member;  // Of that struct's member, if it has just one.
    pum_spv_kind kind;
    int64_t count;  // Of descriptors: 1 unless it is an array of them, 0 if that has no length.

    // What the code may do to the content, whatever it declares. Asking for a size is neither.
    bool reads, writes;
    // The pum_dtype of all of a buffer's or a tensor's scalars, or of those that an image gives.
    int dtype;

    // A buffer has `size` bytes and then, unless `stride` is 0, any number of items of that size.
    int64_t size, stride;

    struct {
        uint32_t dimension;  // An SpvDim.
        uint32_t format;     // An SpvImageFormat.
        bool arrayed, multisampled;
        bool compares;  // It is sampled with a reference depth.
        bool atomic;
    } image;

    int rank;                     // Of a tensor; 0 if it is not declared.
    int64_t shape[PUM_MAX_RANK];  // Zeros if it is not declared.
} pum_spv_binding;

// A member of the block of push constants, or a specialisation constant.
typedef struct pum_spv_constant {
    const char *name;
    int dtype;      // Of its scalars. PUM_BOOL is a specialisation constant's alone.
    int64_t count;  // Of scalars: 4 for a vec4. If they do not fill `size`, there is padding.
    int64_t offset, size;  // In bytes. A specialisation constant has no offset...
    uint32_t id;           // ...but a SpecId,
    uint64_t bits;         // and a value.
} pum_spv_constant;

typedef struct pum_spv_kernel {
    const char *entry;
    uint32_t group[3];     // The workgroup's size, without zeros.
    int64_t shared_bytes;  // With each variable aligned as a storage buffer's members would be.

    // Those that the entry point uses, by set and number. Then come `unused_count` more, which the
    // module declares all the same, and which need no descriptor.
    pum_spv_binding *bindings;
    int binding_count, unused_count;

    pum_spv_constant *pushed;
    int pushed_count;
    int64_t pushed_bytes;  // From offset 0, in whole words. 0 if the entry point reads none.

    // What the whole module declares.
    uint32_t *capabilities;  // SpvCapability values.
    const char **extensions;
    int capability_count, extension_count;
    bool sizes_by_id;  // It uses LocalSizeId, for which Vulkan wants maintenance4.
} pum_spv_kernel;

// The module's specialisation constants. Set them with pum_spv_specialize() before reflecting,
// since the sizes of the workgroup and of arrays may depend on them.
pum_status pum_spv_list_constants(const pum_spv_module *module, pum_arena *arena, pum_error *error,
                                  pum_spv_constant **out, int *count);

// NULL or "" as `entry` means the only compute entry point, or else "main". One that is not there
// is PUM_BAD_ARGUMENT. A workgroup or an array without elements is PUM_BAD_MODEL.
pum_status pum_spv_reflect(const pum_spv_module *module, const char *entry, pum_arena *arena,
                           pum_error *error, pum_spv_kernel *out);
