// From the name of an op in a file to its row.
#include "import/custom.h"
#include "import/executorch/load.h"

#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

typedef struct op_name {
    char text[256];
} op_name;

// An op such as aten.add_, which has no row of its own.
typedef struct in_place_op {
    et_op op;
    const et_op *functional;
} in_place_op;

// Both "aten::add.out" and "aten.add.Tensor" give "aten.add", and "sym_size.int" gives "sym_size".
static op_name normalize(const char *name)
{
    op_name result;
    const char *colons = strstr(name, "::"), *dot = strrchr(name, '.');
    if (colons)
        snprintf(result.text, sizeof result.text, "%.*s.%.*s", (int)(colons - name), name,
                 (int)strcspn(colons + 2, "."), colons + 2);
    else
        snprintf(result.text, sizeof result.text, "%.*s",
                 (int)(dot ? (size_t)(dot - name) : strlen(name)), name);
    return result;
}

static bool names_in_place_op(const char *name)
{
    size_t length = strlen(name);
    return length > 1 && name[length - 1] == '_' && name[length - 2] != '_';
}

bool pum_et_is_in_place(const et_op *op)
{
    return names_in_place_op(op->name);
}

static void index_rows(et_loader *loader)
{
    et_loading *l = loader->loading;
    size_t count = 0;
    for (const et_op *const *family = pum_et_families; *family; family++) {
        for (const et_op *row = *family; row->name; row++) {
            const et_op **ops = pum_arena_grow(&l->scratch, l->ops, count, sizeof(et_op *));
            if (!pum_et_check_memory(loader, ops))
                return;
            l->ops = ops;
            ops[count] = row;
            pum_et_put_name(loader, &l->rows, row->name, (int)count++);
        }
    }
}

static const et_op *find_row(const et_loading *l, const char *name)
{
    static const char *const prefixes[] = {"", "executorch_prim.", "aten.", "llama."};
    for (size_t i = 0; i < PUM_COUNT_OF(prefixes); i++) {
        char full[2 * sizeof(op_name)];
        snprintf(full, sizeof full, "%s%s", prefixes[i], name);
        int index = pum_names_find(&l->rows, full);
        if (index >= 0)
            return l->ops[index];
    }
    return NULL;
}

static void emit_in_place(et_call *call)
{
    const et_op *functional = ((const in_place_op *)call->op)->functional;
    et_result result = {pum_et_dtype(call, 0), pum_et_shape(call, 0)};
    et_call inner = *call;
    inner.op = functional;
    inner.results = &result;
    inner.result_count = 1;
    inner.in_place = true;
    functional->emit(&inner);
    inner.args = &result.value;
    inner.arg_count = 1;
    pum_et_assign(call, 0, pum_et_stored(&inner, 0));
    pum_et_return_value(call, 0, pum_et_arg(call, 0));
}

static const et_op *find_in_place(et_loader *loader, op_name name)
{
    if (!names_in_place_op(name.text))
        return NULL;
    op_name stem = name;
    stem.text[strlen(stem.text) - 1] = '\0';
    const et_op *functional = find_row(loader->loading, stem.text);
    in_place_op *wrapper = functional ? ET_NEW(loader, in_place_op, 1) : NULL;
    if (!wrapper)
        return NULL;
    *wrapper = (in_place_op){*functional, functional};
    wrapper->op.name = pum_et_load_text(loader, name.text);
    wrapper->op.emit = emit_in_place;
    return &wrapper->op;
}

// The application may give a name as the file spells it, or without the overload.
static const pum_custom_op *find_custom(const pum_model_options *options, const char *spelled,
                                        const char *normal)
{
    const pum_custom_op *exact = pum_custom_op_find(options, spelled);
    for (size_t i = 0; !exact && i < options->custom_op_count; i++) {
        const char *type = options->custom_ops[i].type;
        if (strstr(type, "::") && !strchr(type, '.') && strcmp(normalize(type).text, normal) == 0)
            return &options->custom_ops[i];
    }
    return exact;
}

const et_op *pum_et_find_op(et_loader *loader, const char *name)
{
    et_loading *l = loader->loading;
    if (!l->ops)
        index_rows(loader);
    if (loader->status != PUM_OK)
        return NULL;
    op_name normal = normalize(name);
    const pum_custom_op *custom = find_custom(l->options, name, normal.text);
    if (custom)
        return pum_et_wrap_custom(loader, normal.text, custom);
    const et_op *op = find_row(l, normal.text);
    if (!op)
        op = find_in_place(loader, normal);
    if (!op)
        pum_et_note_unknown(loader, name);
    return op;
}

void pum_et_note_unknown(et_loader *loader, const char *name)
{
    et_loading *l = loader->loading;
    if (pum_names_find(&l->unknown, name) >= 0)
        return;
    pum_error_append(&l->unknown_list, "%s%s", l->unknown.count ? ", " : "", name);
    pum_et_put_name(loader, &l->unknown, pum_et_load_text(loader, name), 0);
}
