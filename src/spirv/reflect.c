// Reflection looks at each global variable in the light of what the entry point does with it.
#include "base/numbers.h"
#include "spirv/check.h"
#include "spirv/reflector.h"

#include <string.h>

// The entry point ---------------------------------------------------------------------------------

static bool is_compute_entry(const pum_spv_op *op)
{
    return op->code == SpvOpEntryPoint && op->operands[0] == SpvExecutionModelGLCompute;
}

static pum_status find_entry(const pum_spv_module *module, const char *name, pum_error *error,
                             const pum_spv_op **out)
{
    const pum_spv_op *end = module->ops + module->op_count;
    int count = 0;
    for (const pum_spv_op *op = module->ops; op < end; op++)
        count += is_compute_entry(op);
    REQUIRE(count, "the SPIR-V has no compute shader");
    bool any = (!name || !*name) && count == 1;
    name = name && *name ? name : "main";
    for (*out = module->ops; *out < end; ++*out)
        if (is_compute_entry(*out) && (any || strcmp(pum_spv_string(*out, 2), name) == 0))
            return PUM_OK;

    pum_error_set(error, PUM_BAD_ARGUMENT, "the SPIR-V has no entry point '%s'; it has", name);
    for (const pum_spv_op *op = module->ops; op < end; op++)
        if (is_compute_entry(op))
            pum_error_append(error, " '%s'", pum_spv_string(op, 2));
    return PUM_BAD_ARGUMENT;
}

// The built-in constant, if there is one, overrides the execution modes.
static pum_status find_group_size(const pum_spv_reflector *r, pum_error *error)
{
    const pum_spv_module *module = r->module;
    int64_t size[3] = {0};
    bool found = false;
    for (const pum_spv_op *op = module->ops; op < module->ops + module->op_count; op++) {
        uint32_t built_in = 0;
        pum_spv_decoration(module, op->result, PUM_SPV_WHOLE, SpvDecorationBuiltIn, &built_in);
        bool is_constant = op->form->result == 'C' && built_in == SpvBuiltInWorkgroupSize;
        bool is_mode = op->form->section == SPV_MODES && op->count == 5;
        bool by_id = is_mode && op->operands[1] == SpvExecutionModeLocalSizeId;
        r->kernel->sizes_by_id |= by_id;
        is_mode = is_mode && op->operands[0] == r->entry->operands[1] &&
                  (by_id || op->operands[1] == SpvExecutionModeLocalSize);
        found |= is_constant || is_mode;
        for (uint32_t axis = 0; axis < 3 && (is_constant || is_mode); axis++) {
            uint32_t word =
                is_mode ? op->operands[2 + axis] : pum_spv_constant_part(module, op, axis)->result;
            size[axis] = is_mode && !by_id ? word : 0;
            if (is_constant || by_id)
                pum_spv_integer(module, word, &size[axis]);
        }
    }
    REQUIRE(found, "entry point '%s' has no workgroup size", r->kernel->entry);
    for (int axis = 0; axis < 3; axis++) {
        REQUIRE(
            size[axis] > 0 && size[axis] <= INT32_MAX,
            "entry point '%s' has a workgroup size of %lld x %lld x %lld; each must be positive",
            r->kernel->entry, (long long)size[0], (long long)size[1], (long long)size[2]);
        r->kernel->group[axis] = (uint32_t)size[axis];
    }
    return PUM_OK;
}

// Constants and the rest --------------------------------------------------------------------------

static pum_status list_pushed(const pum_spv_reflector *r, const pum_spv_op *variable,
                              pum_error *error)
{
    const pum_spv_module *module = r->module;
    const pum_spv_op *block = pum_spv_definition(module, pum_spv_pointee(module, variable->type));
    const pum_spv_layout *layout = pum_spv_layout_of(module, r->layouts, block->result);
    pum_spv_kernel *kernel = r->kernel;
    REQUIRE(!kernel->pushed, "an entry point may use only one block of push constants");
    REQUIRE(block->code == SpvOpTypeStruct &&
                pum_spv_is(module, block->result, SpvDecorationBlock) && !layout->stride,
            "push constants must be a block of a fixed size");
    REQUIRE(!layout->fault, "%s", layout->fault);
    if (!(kernel->pushed = PUM_NEW(r->arena, pum_spv_constant, block->count)))
        return pum_out_of_memory(error);
    kernel->pushed_count = block->count;
    kernel->pushed_bytes = pum_round_up(layout->size, 4);
    for (int i = 0; i < block->count; i++) {
        pum_spv_layout member = pum_spv_member_layout(module, r->layouts, block, i);
        uint32_t offset = 0;
        pum_spv_decoration(module, block->result, i, SpvDecorationOffset, &offset);
        kernel->pushed[i] = (pum_spv_constant){pum_spv_name(module, block->result, i), member.dtype,
                                               member.scalars, offset, member.size};
    }
    return PUM_OK;
}

// Blocks with a layout of their own all start at 0, and overlap.
static void add_shared(const pum_spv_reflector *r, const pum_spv_op *variable)
{
    uint32_t type = pum_spv_pointee(r->module, variable->type);
    const pum_spv_layout *layout = pum_spv_layout_of(r->module, r->layouts, type);
    int64_t *bytes = &r->kernel->shared_bytes;
    if (pum_spv_is(r->module, type, SpvDecorationBlock))
        *bytes = pum_max(*bytes, layout->size);
    else
        *bytes = pum_round_up(*bytes, layout->natural_alignment) + layout->natural_size;
}

// How many 32-bit integers a built-in variable of a compute shader has; 0 for any other.
static int count_of_built_in(uint32_t built_in)
{
    if (built_in >= SpvBuiltInNumWorkgroups && built_in <= SpvBuiltInGlobalInvocationId)
        return 3;
    if (built_in >= SpvBuiltInSubgroupEqMask && built_in <= SpvBuiltInSubgroupLtMask)
        return 4;
    return built_in == SpvBuiltInLocalInvocationIndex || built_in == SpvBuiltInSubgroupSize ||
           built_in == SpvBuiltInNumSubgroups || built_in == SpvBuiltInSubgroupId ||
           built_in == SpvBuiltInSubgroupLocalInvocationId || built_in == SpvBuiltInDeviceIndex ||
           (built_in >= SpvBuiltInWarpsPerSMNV && built_in <= SpvBuiltInSMIDNV);
}

static pum_status note_variable(const pum_spv_reflector *r, const pum_spv_op *op, pum_error *error)
{
    const pum_spv_module *module = r->module;
    uint32_t storage = op->operands[0], built_in = 0;
    bool is_input = storage == SpvStorageClassInput;
    REQUIRE(r->usage[op->result] & SPV_LISTED || storage == SpvStorageClassFunction ||
                (module->version < 0x10400 && !is_input),
            "the entry point uses it without listing it");
    REQUIRE(storage != SpvStorageClassOutput, "a compute shader has no outputs");

    pum_spv_decoration(module, op->result, PUM_SPV_WHOLE, SpvDecorationBuiltIn, &built_in);
    pum_spv_number type = pum_spv_number_of(module, pum_spv_pointee(module, op->type));
    REQUIRE(is_input ? type.kind == SpvOpTypeInt && type.bits == 32 &&
                           type.count == count_of_built_in(built_in)
                     : !built_in,
            "a compute shader has no such input");
    if (storage == SpvStorageClassWorkgroup)
        add_shared(r, op);
    return storage == SpvStorageClassPushConstant ? list_pushed(r, op, error) : PUM_OK;
}

static pum_status note_op(const pum_spv_reflector *r, const pum_spv_op *op, pum_error *error)
{
    pum_spv_kernel *k = r->kernel;
    if (op->code == SpvOpCapability) {
        k->capabilities = pum_arena_grow(r->arena, k->capabilities, (size_t)k->capability_count,
                                         sizeof *k->capabilities);
        if (!k->capabilities)
            return pum_out_of_memory(error);
        k->capabilities[k->capability_count++] = op->operands[0];
    } else if (op->code == SpvOpExtension) {
        k->extensions = pum_arena_grow(r->arena, k->extensions, (size_t)k->extension_count,
                                       sizeof *k->extensions);
        if (!k->extensions)
            return pum_out_of_memory(error);
        k->extensions[k->extension_count++] = pum_spv_string(op, 0);
    } else if (op->code == SpvOpTypePointer &&
               op->operands[0] == SpvStorageClassPhysicalStorageBuffer &&
               pum_spv_definition(r->module, op->operands[1])->code == SpvOpTypeStruct) {
        const char *fault = pum_spv_layout_of(r->module, r->layouts, op->operands[1])->fault;
        REQUIRE(!fault, "%s", fault);
    } else if (op->code == SpvOpVariable && r->usage[op->result] & SPV_USED) {
        return note_variable(r, op, error);
    }
    return PUM_OK;
}

pum_status pum_spv_list_constants(const pum_spv_module *module, pum_arena *arena, pum_error *error,
                                  pum_spv_constant **out, int *count)
{
    *out = NULL;
    *count = 0;
    for (const pum_spv_op *op = module->ops; op < module->ops + module->op_count; op++) {
        uint32_t id;
        if (!pum_spv_spec_id(module, op, &id))
            continue;
        if (!(*out = pum_arena_grow(arena, *out, (size_t)*count, sizeof **out)))
            return pum_out_of_memory(error);
        (*out)[(*count)++] = (pum_spv_constant){
            .name = pum_spv_name(module, op->result, PUM_SPV_WHOLE),
            .dtype = pum_spv_dtype_of(module, op->type),
            .count = 1,
            .size = (pum_spv_number_of(module, op->type).bits + 7) / 8,
            .id = id,
            .bits = op->value,
        };
    }
    return PUM_OK;
}

pum_status pum_spv_reflect(const pum_spv_module *module, const char *entry, pum_arena *arena,
                           pum_error *error, pum_spv_kernel *out)
{
    pum_spv_reflector r = {module, .arena = arena, .kernel = out};
    PUM_TRY(find_entry(module, entry, error, &r.entry));
    *out = (pum_spv_kernel){pum_spv_string(r.entry, 2)};
    PUM_TRY(find_group_size(&r, error));
    PUM_TRY(pum_spv_lay_out(module, arena, error, &r.layouts));
    PUM_TRY(pum_spv_trace_usage(module, r.entry, arena, error, &r.usage));
    for (const pum_spv_op *op = module->ops; op < module->ops + module->op_count; op++)
        PUM_TRY(pum_spv_locate(note_op(&r, op, error), op, error));
    return pum_spv_list_bindings(&r, error);
}
