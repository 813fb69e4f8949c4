// The test cases that a .bpte bundles with its program. They are copied, in row-major order.
#include "import/executorch/load.h"

#include <string.h>

enum { SUITE_METHOD, SUITE_CASES };
enum { CASE_INPUTS, CASE_OUTPUTS };
enum { VALUE_TAG, VALUE_TABLE };
enum { TAG_TENSOR = 1, TAG_INT, TAG_BOOL, TAG_DOUBLE };
enum { TENSOR_DTYPE, TENSOR_SIZES, TENSOR_DATA, TENSOR_ORDER };
enum { NUMBER_CONTENT };

static pum_tensor parse_tensor(et_loader *loader, pum_flat_table table)
{
    et_value tensor;
    pum_bytes bytes = pum_flat_bytes(table, TENSOR_DATA);
    pum_et_load_tensor(loader, table, (et_tensor_fields){TENSOR_DTYPE, TENSOR_SIZES, TENSOR_ORDER},
                       &tensor);
    pum_et_expect(loader, bytes.size >= (size_t)et_tensor_bytes(&tensor),
                  "a bundled tensor of shape %s has only %zu bytes",
                  pum_shape_format(&tensor.shape).text, bytes.size);
    void *data = ET_NEW(loader, char, et_tensor_bytes(&tensor));
    if (data)
        pum_et_reorder(bytes.data, pum_dtype_size(tensor.dtype), &tensor.shape, tensor.order, data);
    return pum_tensor_of_shape(tensor.dtype, &tensor.shape, data);
}

static pum_tensor parse_value(et_loader *loader, pum_flat_table value)
{
    pum_flat_table table = pum_flat_child(value, VALUE_TABLE);
    int tag = (int)pum_flat_uint(value, VALUE_TAG, 1, 0);
    if (tag == TAG_TENSOR)
        return parse_tensor(loader, table);
    pum_et_expect(loader, tag >= TAG_INT && tag <= TAG_DOUBLE,
                  "a bundled value is of the unknown kind %d", tag);
    pum_dtype dtype = tag == TAG_INT ? PUM_INT64 : tag == TAG_BOOL ? PUM_BOOL : PUM_FLOAT64;
    uint64_t *bits = ET_NEW(loader, uint64_t, 1);
    if (bits)
        *bits = pum_flat_uint(table, NUMBER_CONTENT, pum_dtype_size(dtype), 0);
    return (pum_tensor){dtype, .data = bits};
}

static const pum_tensor *parse_values(et_loader *loader, pum_flat_vector values, size_t expected)
{
    pum_et_expect(loader, (size_t)values.count == expected,
                  "a bundled case has %d values where its method has %zu", values.count, expected);
    pum_tensor *tensors = ET_NEW(loader, pum_tensor, values.count);
    for (int i = 0; i < values.count && loader->status == PUM_OK; i++)
        tensors[i] = parse_value(loader, pum_flat_table_at(values, i));
    return tensors;
}

// A case may leave out its outputs.
static void parse_cases(et_loader *loader, pum_flat_vector tables, pum_source *method)
{
    pum_test_case *cases = ET_NEW(loader, pum_test_case, tables.count);
    for (int i = 0; i < tables.count && loader->status == PUM_OK; i++) {
        pum_flat_table table = pum_flat_table_at(tables, i);
        pum_flat_vector outputs = pum_flat_tables(table, CASE_OUTPUTS);
        cases[i].input_count = method->input_count;
        cases[i].output_count = outputs.count ? method->output_count : 0;
        cases[i].inputs =
            parse_values(loader, pum_flat_tables(table, CASE_INPUTS), cases[i].input_count);
        cases[i].outputs = parse_values(loader, outputs, cases[i].output_count);
    }
    method->test_cases = cases;
    method->test_case_count = (size_t)tables.count;
}

void pum_et_parse_suites(et_loader *loader, pum_flat_vector suites, pum_source *methods,
                         int method_count)
{
    for (int i = 0; i < suites.count && loader->status == PUM_OK; i++) {
        pum_flat_table suite = pum_flat_table_at(suites, i);
        const char *name = pum_flat_string(suite, SUITE_METHOD);
        int index = 0;
        while (index < method_count && strcmp(methods[index].method, name) != 0)
            index++;
        if (pum_et_expect(loader, index < method_count,
                          "it has cases for '%s', which is no method of its program", name))
            parse_cases(loader, pum_flat_tables(suite, SUITE_CASES), &methods[index]);
    }
    pum_et_expect(loader, !suites.flat->damaged, "a bundled case lies outside it");
}
