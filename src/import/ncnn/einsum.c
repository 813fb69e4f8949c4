// Einstein sums: checks the equation and cuts it into terms.
#include "import/einsum.h"
#include "import/ncnn/layer.h"

#include <string.h>

// Parameter 0 spells the equation as character codes. Converters rename its indices to i to x.
typedef struct equation {
    char text[NCNN_MAX_TEXT + 1];
} equation;

static equation read_equation(const ncnn_layer *layer)
{
    ncnn_param codes = param_list(layer, 0);
    equation e = {{0}};
    for (int i = 0; i < codes.count && i < NCNN_MAX_TEXT; i++)
        e.text[i] = (char)pum_clamp(codes.items[i].i, ' ', '~');
    return strcmp(e.text, "ii") == 0 ? (equation){"ii->"} : e;
}

static void load_einsum(ncnn_loader *loader, const ncnn_layer *layer)
{
    static const char letters[] = "ijklmnopqrstuvwx";
    equation e = read_equation(layer);
    const char *at = e.text;
    bool valid = true;
    for (int i = 0; i <= layer->input_count && valid; i++) {
        const char *separator = i == 0 ? "" : i == layer->input_count ? "->" : ",";
        valid = strncmp(at, separator, strlen(separator)) == 0;
        at += valid ? strlen(separator) : 0;
        valid = valid && strspn(at, letters) <= NCNN_MAX_RANK;
        at += strspn(at, letters);
    }
    if (!valid || *at)
        pum_ncnn_refuse(loader, PUM_BAD_MODEL, "'%s' is not an equation for %d inputs", e.text,
                        layer->input_count);
}

static pum_id emit_einsum(ncnn_call *call)
{
    pum_builder *b = call->b;
    int count = call->layer->input_count;
    pum_einsum_term *terms = PUM_NEW(&b->graph->arena, pum_einsum_term, count);
    if (!terms)
        return pum_build_fail(b, PUM_NO_MEMORY, "out of host memory");
    equation e = read_equation(call->layer);
    const char *rest = e.text;
    for (int i = 0; i < count; i++) {
        size_t rank = strcspn(rest, ",-");
        terms[i].value = call->inputs[i];
        memcpy(terms[i].indices, rest, rank);
        rest += rank + 1;
    }
    return squeeze(b, pum_build_einsum(b, terms, count, strchr(e.text, '>') + 1), 0);
}

const ncnn_type pum_ncnn_einsum[] = {
    {"Einsum", emit_einsum, load_einsum},
    {0},
};
