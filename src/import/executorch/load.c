// Opens a .pte or a .bpte, and keeps the loader's accounts of failures and memory.
#include "import/executorch/load.h"

#include "base/numbers.h"
#include "import/custom.h"

#include <inttypes.h>
#include <string.h>

// Tables of a FlatBuffer may share their vectors, so a small file could stand for any amount.
#define BUDGET_PER_BYTE 64
#define BASE_BUDGET (16 << 20)

enum { PROGRAM_METHODS = 1 };
enum { BUNDLE_SUITES = 1, BUNDLE_PROGRAM };

// Accounts ----------------------------------------------------------------------------------------

bool pum_et_fail(et_loader *loader, pum_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pum_error_vset_first(&loader->status, loader->error, status, format, arguments);
    va_end(arguments);
    return false;
}

void pum_et_damaged(et_loader *loader, const char *format, ...)
{
    pum_error cause;
    va_list arguments;
    va_start(arguments, format);
    pum_error_vset(&cause, PUM_BAD_MODEL, format, arguments);
    va_end(arguments);
    pum_et_fail(loader, PUM_BAD_MODEL,
                "the file is damaged or cut short: %s. Copy or export it again", cause.message);
}

bool pum_et_count_nodes(et_loader *loader, int count)
{
    if (loader->status == PUM_OK)
        loader->status = pum_policy_spend(loader->policy, PUM_QUOTA_NODES, count, loader->error);
    return loader->status == PUM_OK;
}

void *pum_et_check_memory(et_loader *loader, void *memory)
{
    if (!memory)
        pum_et_fail(loader, PUM_NO_MEMORY, "out of host memory");
    return memory;
}

void *pum_et_load_alloc(et_loader *loader, int64_t count, size_t size)
{
    int64_t bytes, *budget = &loader->loading->budget;
    bool fits = count >= 0 && pum_checked_mul(count, (int64_t)size, &bytes) && bytes <= *budget;
    if (!pum_et_expect(loader, fits, "it lists more than it can hold"))
        return NULL;
    *budget -= bytes;
    return pum_et_check_memory(loader, pum_arena_alloc(loader->arena, (uint64_t)count, size));
}

const char *pum_et_load_text(et_loader *loader, const char *text)
{
    size_t size = loader->status == PUM_OK ? strlen(text) + 1 : 0;
    char *copy = ET_NEW(loader, char, (int64_t)size);
    return copy ? memcpy(copy, text, size) : "";
}

void pum_et_put_name(et_loader *loader, pum_names *names, const char *name, int index)
{
    if (!pum_names_put(names, &loader->loading->scratch, name, index))
        pum_et_check_memory(loader, NULL);
}

// Tensors -----------------------------------------------------------------------------------------

bool pum_et_load_shape(et_loader *loader, pum_flat_vector sizes, pum_shape *out)
{
    *out = (pum_shape){0};
    if (sizes.count > PUM_MAX_RANK)
        return pum_et_fail(loader, PUM_UNSUPPORTED, "a tensor has %d axes, and Pumice takes %d",
                           sizes.count, PUM_MAX_RANK);
    pum_shape shape = {sizes.count};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = pum_flat_int_at(sizes, axis);
        if (!pum_et_expect(loader, shape.dims[axis] >= 0, "a tensor has a negative size"))
            return false;
    }
    if (!pum_shape_is_valid(&shape))
        return pum_et_fail(loader, PUM_UNSUPPORTED,
                           "a tensor of shape %s has 2^31 elements or more. If that shape is only "
                           "a bound, export with smaller ones",
                           pum_shape_format(&shape).text);
    *out = shape;
    return loader->status == PUM_OK;
}

// NULL if it is the logical one.
static const uint8_t *load_order(et_loader *loader, pum_bytes order, int rank)
{
    pum_axes seen = 0;
    bool logical = true;
    for (size_t i = 0; i < order.size && i < PUM_MAX_RANK; i++) {
        seen |= order.data[i] < rank ? 1U << order.data[i] : 0;
        logical &= order.data[i] == i;
    }
    if (logical || !pum_et_expect(loader, order.size == (size_t)rank && seen + 1 == 1U << rank,
                                  "a tensor's dim order is no order of its axes"))
        return NULL;
    return order.data;
}

bool pum_et_load_tensor(et_loader *loader, pum_flat_table table, et_tensor_fields fields,
                        et_value *out)
{
    pum_dtype dtype = PUM_FLOAT32;
    pum_shape shape;
    int64_t code = pum_flat_int(table, fields.dtype, 1, 0);
    if (!pum_et_scalar_type(code, &dtype))
        pum_et_fail(loader, PUM_UNSUPPORTED,
                    "a tensor has PyTorch's ScalarType %" PRId64 ", and Pumice lacks the complex, "
                    "float8 and old quantised types",
                    code);
    pum_et_load_shape(loader, pum_flat_numbers(table, fields.sizes, 4), &shape);
    const uint8_t *order = load_order(loader, pum_flat_bytes(table, fields.order), shape.rank);
    *out = (et_value){ET_TENSOR, .dtype = dtype, .shape = shape, .order = order};
    return loader->status == PUM_OK;
}

// Opening -----------------------------------------------------------------------------------------

static bool recognize(pum_bytes model)
{
    return pum_flat_is(model, "ET12") || pum_flat_is(model, "BP08");
}

static void adopt_methods(pum_source *source, pum_source *methods, int count)
{
    const pum_source *chosen = &methods[0];
    for (int i = count - 1; i >= 0; i--) {
        methods[i].format = source->format;
        methods[i].policy = source->policy;
        if (strcmp(methods[i].method, "forward") == 0)
            chosen = &methods[i];
    }
    pum_source whole = *chosen;
    whole.arena = source->arena;
    whole.mapped = source->mapped;
    whole.mapped_count = source->mapped_count;
    whole.files = source->files;
    whole.methods = methods;
    whole.method_count = (size_t)count;
    const et_program *program = ((const et_method *)chosen->parsed)->program;
    whole.states = program->states;
    whole.state_count = (size_t)program->state_count;
    *source = whole;
}

static void parse_program(et_loader *loader, pum_flat_vector suites)
{
    et_loading *l = loader->loading;
    pum_flat_vector plans = pum_flat_tables(l->file.root, PROGRAM_METHODS);
    pum_source *methods = ET_NEW(loader, pum_source, plans.count);
    l->program = ET_NEW(loader, et_program, 1);
    pum_et_expect(loader, plans.count > 0, "it has no method");
    for (int i = 0; i < plans.count && loader->status == PUM_OK; i++) {
        pum_et_parse_method(loader, pum_flat_table_at(plans, i), &methods[i]);
        if (loader->status != PUM_OK && plans.count > 1)
            pum_error_prefix(loader->error, "method '%s': ", methods[i].method);
    }
    pum_et_expect(loader, !l->file.flat.damaged, "a table lies outside it");
    if (l->unknown.count > 0)
        pum_et_fail(loader, PUM_UNSUPPORTED,
                    "Pumice lacks %zu of the program's ops. Decompose them before exporting, or "
                    "register them as custom ops: %s",
                    l->unknown.count, l->unknown_list.message);
    if (loader->status == PUM_OK)
        pum_et_parse_suites(loader, suites, methods, plans.count);
    if (loader->status == PUM_OK)
        adopt_methods(l->source, methods, plans.count);
}

static pum_status open_model(const pum_source_file *file, const pum_source_file *weights,
                             const pum_model_options *options, pum_error *error, pum_source *source)
{
    PUM_TRY(pum_custom_ops_check(options, error));
    if (options->random_weights)
        return pum_fail(error, PUM_BAD_ARGUMENT,
                        "%s: the weights of an ExecuTorch program cannot be made up, since the "
                        "file does not tell them from its other constants. Load it without random "
                        "weights",
                        file->name);
    et_loading loading = {source, file, weights, options,
                          .budget = BASE_BUDGET + BUDGET_PER_BYTE * (int64_t)file->bytes.size};
    et_loader loader = {&source->arena, error, .loading = &loading, .policy = source->policy};

    pum_flat outer = {file->bytes};
    pum_flat_table bundle =
        pum_flat_is(file->bytes, "BP08") ? pum_flat_root(&outer) : (pum_flat_table){&outer};
    pum_et_open_files(&loader, bundle.at ? pum_flat_bytes(bundle, BUNDLE_PROGRAM) : file->bytes);
    if (loader.status == PUM_OK)
        parse_program(&loader, pum_flat_tables(bundle, BUNDLE_SUITES));
    if (loader.status != PUM_OK)
        pum_error_prefix(error, "%s: ", file->name);
    pum_arena_release(&loading.scratch);
    return loader.status;
}

const pum_format pum_executorch_format = {
    .name = "executorch",
    .model_suffixes = (const char *const[]){".bpte", ".pte", NULL},
    .weights_suffix = ".ptd",
    .recognize = recognize,
    .open = open_model,
};
