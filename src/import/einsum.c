// A chain of matrix products: the operands are contracted from left to right, and each index is
// summed as soon as nothing later needs it.
#include "import/einsum.h"

#include <limits.h>
#include <string.h>

typedef pum_einsum_term term;

// Appends those of `indices` that are in `set`, or those that are not.
static void append_indices(char *to, const char *indices, const char *set, bool members)
{
    for (to += strlen(to); *indices; indices++)
        if ((strchr(set, *indices) != NULL) == members)
            *to++ = *indices;
    *to = '\0';
}

// The sizes of some of a term's indices.
static pum_shape sizes_of(const pum_builder *b, const term *t, const char *indices)
{
    pum_shape all = pum_build_shape(b, t->value), sizes = {0};
    for (; *indices; indices++)
        sizes.dims[sizes.rank++] = all.dims[strchr(t->indices, *indices) - t->indices];
    return sizes;
}

// `indices` are the term's own, in another order.
static pum_id arrange(pum_builder *b, const term *t, const char *indices)
{
    int order[PUM_MAX_RANK] = {0};
    for (int axis = 0; indices[axis]; axis++)
        order[axis] = (int)(strchr(t->indices, indices[axis]) - t->indices);
    return pum_build_permute(b, t->value, order);
}

// An index that occurs twice takes the diagonal of its two axes, which becomes the last axis.
static term take_diagonals(pum_builder *b, term t)
{
    for (int first = 0; t.indices[first] && b->status == PUM_OK; first++) {
        const char *twin = strchr(t.indices + first + 1, t.indices[first]);
        if (!twin)
            continue;
        pum_shape shape = pum_build_shape(b, t.value), flat = {0};
        int second = (int)(twin - t.indices), order[PUM_MAX_RANK] = {0};
        int64_t size = shape.dims[first];
        term result = {0};
        for (int axis = 0; axis < shape.rank; axis++) {
            if (axis == first || axis == second)
                continue;
            order[flat.rank] = axis;
            result.indices[flat.rank] = t.indices[axis];
            flat.dims[flat.rank++] = shape.dims[axis];
        }
        order[flat.rank] = first;
        order[flat.rank + 1] = second;
        result.indices[flat.rank] = *twin;
        flat.dims[flat.rank++] = size * size;
        result.value = pum_build_reshape(b, pum_build_permute(b, t.value, order), flat);
        result.value = pum_build_slice(b, result.value, flat.rank - 1, 0, size, size + 1);
        return take_diagonals(b, result);
    }
    return t;
}

static term sum_unless_in(pum_builder *b, term t, const char *needed)
{
    pum_axes axes = 0;
    for (int axis = 0; t.indices[axis]; axis++)
        axes |= strchr(needed, t.indices[axis]) ? 0 : 1u << axis;
    if (axes == 0)
        return t;
    term result = {0};
    append_indices(result.indices, t.indices, needed, true);
    result.value = pum_build_reshape(b, pum_build_reduce(b, t.value, PUM_REDUCE_SUM, axes),
                                     sizes_of(b, &t, result.indices));
    return result;
}

// The term as [batch, own, summed].
static pum_id as_matrices(pum_builder *b, const term *t, const char *const groups[3])
{
    char order[PUM_MAX_RANK + 1] = "";
    pum_shape shape = {3};
    for (int i = 0; i < 3; i++) {
        append_indices(order, groups[i], "", false);
        pum_shape sizes = sizes_of(b, t, groups[i]);
        shape.dims[i] = pum_shape_count(&sizes);
    }
    return pum_build_reshape(b, arrange(b, t, order), shape);
}

// Indices that both have are summed, unless they are `needed` later.
static term contract(pum_builder *b, term left, term right, const char *needed)
{
    char shared[PUM_MAX_RANK + 1] = "", batch[PUM_MAX_RANK + 1] = "", summed[PUM_MAX_RANK + 1] = "";
    char rows[PUM_MAX_RANK + 1] = "", columns[PUM_MAX_RANK + 1] = "";
    append_indices(shared, left.indices, right.indices, true);
    append_indices(batch, shared, needed, true);
    append_indices(summed, shared, needed, false);
    append_indices(rows, left.indices, shared, false);
    append_indices(columns, right.indices, shared, false);

    pum_shape on_left = sizes_of(b, &left, shared), on_right = sizes_of(b, &right, shared);
    if (!pum_shape_equal(&on_left, &on_right))
        pum_build_fail(b, PUM_BAD_INPUT, "its operands give the indices %s the sizes %s and %s",
                       shared, pum_shape_format(&on_left).text, pum_shape_format(&on_right).text);
    if (strlen(batch) + strlen(rows) + strlen(columns) > PUM_MAX_RANK)
        pum_build_fail(b, PUM_UNSUPPORTED, "it needs more than %d indices at once", PUM_MAX_RANK);
    if (b->status != PUM_OK)
        return left;

    term result = {0};
    append_indices(result.indices, batch, "", false);
    append_indices(result.indices, rows, "", false);
    pum_shape shape = sizes_of(b, &left, result.indices), last = sizes_of(b, &right, columns);
    append_indices(result.indices, columns, "", false);
    for (int axis = 0; axis < last.rank; axis++)
        shape.dims[shape.rank++] = last.dims[axis];

    pum_id x = as_matrices(b, &left, (const char *[]){batch, rows, summed});
    pum_id y = as_matrices(b, &right, (const char *[]){batch, columns, summed});
    result.value = pum_build_reshape(b, pum_build_matmul(b, x, y, true), shape);
    return result;
}

static void add_missing(char *set, const char *indices)
{
    for (; *indices; indices++)
        if (!strchr(set, *indices))
            set[strlen(set)] = *indices;
}

pum_id pum_build_einsum(pum_builder *b, const pum_einsum_term *terms, int count, const char *output)
{
    term total = {0};
    for (int i = 0; i < count && b->status == PUM_OK; i++) {
        pum_shape shape = pum_build_shape(b, terms[i].value);
        if ((size_t)shape.rank != strlen(terms[i].indices))
            return pum_build_fail(b, PUM_BAD_INPUT, "the indices '%s' do not suit the shape %s",
                                  terms[i].indices, pum_shape_format(&shape).text);
        char needed[UCHAR_MAX + 1] = "";
        add_missing(needed, output);
        for (int later = i + 1; later < count; later++)
            add_missing(needed, terms[later].indices);
        term next = take_diagonals(b, terms[i]);
        total = sum_unless_in(b, i == 0 ? next : contract(b, total, next, needed), needed);
    }

    char found[PUM_MAX_RANK + 1] = "";
    append_indices(found, output, total.indices, true);
    if (strlen(found) != strlen(output) || strlen(found) != strlen(total.indices))
        return pum_build_fail(b, PUM_BAD_MODEL, "its inputs do not give the output '%s'", output);
    return arrange(b, &total, output);
}
