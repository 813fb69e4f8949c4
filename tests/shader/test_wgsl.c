// The form of the printed WGSL.
#include "kernels.h"

#include "base/numbers.h"
#include "shader/emit.h"

#include <float.h>
#include <math.h>

// Finishes and consumes the kernel. The text lasts until the test ends.
static const char *print(void **state, pum_ir *ir)
{
    pum_text *text = *state;
    pum_error error;
    pum_text_release(text);
    finish_kernel(ir);
    assert_ok(pum_ir_print_wgsl(ir, &error, text), error);
    pum_ir_destroy(ir);
    return text->data;
}

static void a_kernel_reads_like_its_source(void **state)
{
    pum_ir *ir = start_kernel(10, 64);
    ir_array in = ir_buffer(ir, IR_INT, false), out = ir_buffer(ir, IR_INT, true);
    ir_val row = ir_mad(ir_group(ir), 64, ir_thread(ir));
    ir_if (ir, ir_less(row, 600)) {
        ir_var sum = ir_local(ir, 0.0f);
        ir_for (ir, k, 9) {
            ir_val x = ir_as_float(ir_load(in, ir_mad(ir_div(row, 4), 9, k)));
            ir_set(sum, ir_fma(x, 0.5f, ir_get(sum)));
        }
        ir_store(out, row, ir_as_int(ir_get(sum)));
    }
    assert_string_equal(print(state, ir),
                        "@group(0) @binding(0) var<storage, read> b0: array<u32>;\n"
                        "@group(0) @binding(1) var<storage, read_write> b1: array<u32>;\n"
                        "\n"
                        "@compute @workgroup_size(64)\n"
                        "fn main(@builtin(workgroup_id) group: vec3u,\n"
                        "        @builtin(local_invocation_index) thread: u32) {\n"
                        "    let v0 = group.x * 64u + thread;\n"
                        "    if v0 < 600u {\n"
                        "        var r0 = 0.0;\n"
                        "        for (var k0 = 0u; k0 < 9u; k0++) {\n"
                        "            let v1 = b0[group.x * 144u + k0 + (thread >> 2u) * 9u];\n"
                        "            r0 = fma(bitcast<f32>(v1), 0.5, r0);\n"
                        "        }\n"
                        "        b1[v0] = bitcast<u32>(r0);\n"
                        "    }\n"
                        "}\n");
}

static void floats_are_exact_and_never_a_compile_error(void **state)
{
    static const struct {
        float value;
        const char *line;
    } cases[] = {
        {100.0f, "= 100.0;"},
        {-0.1f, "= -0.1;"},
        {1.0f / 3, "= 0.33333334;"},
        {1e20f, "= 1e+20;"},
        {1.5e-7f, "= 1.5e-07;"},
        {-FLT_MAX, "= from_bits(0xff7fffffu);"},
        {INFINITY, "= from_bits(0x7f800000u);"},
    };
    pum_ir *ir = start_kernel(1, 1);
    ir_array floats = ir_shared(ir, IR_FLOAT, 1);
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++)
        ir_store(floats, 0, cases[i].value);
    const char *text = print(state, ir);
    for (size_t i = 0; i < PUM_COUNT_OF(cases); i++)
        assert_contains(text, cases[i].line);
    assert_contains(text, "fn from_bits(");
}

static void inlining_keeps_the_order_of_operations(void **state)
{
    pum_ir *ir = start_kernel(1, 64);
    ir_array floats = ir_shared(ir, IR_FLOAT, 2);
    ir_var a = ir_local(ir, 1.0f), b = ir_local(ir, 2.0f);
    ir_val old = ir_neg(ir_get(a));
    ir_set(a, ir_get(b));
    ir_set(b, old);
    ir_val x = ir_load(floats, 0), y = ir_load(floats, 1);
    ir_store(floats, 0, ir_sub(x, ir_sub(y, ir_get(b))));
    ir_store(floats, 1, ir_div(ir_add(x, 1.0f), ir_mul(x, y)));
    const char *text = print(state, ir);
    assert_contains(text, "    let v0 = r0;\n    r0 = r1;\n    r1 = -v0;\n");
    assert_contains(text, "= v1 - (v2 - r1);");
    assert_contains(text, "= (v1 + 1.0) / (v1 * v2);");
}

static void extensions_are_enabled_where_used(void **state)
{
    const char *text = print(state, control_kernel(&rich_caps));
    assert_null(strstr(text, "enable"));
    assert_contains(text, "var<workgroup> s1: array<vec4u, 64>;");
    assert_contains(text, "@binding(2) var<storage, read> b2: array<u32>;");

    text = print(state, shuffle_kernel());
    assert_contains(text, "enable subgroups;");
    assert_contains(text, "subgroupShuffleXor(v2, 1u)");
    assert_null(strstr(text, "matrix"));

    text = print(state, matrix_kernel());
    assert_contains(text, "chromium_experimental_subgroup_matrix;");
    assert_contains(text, "alias Left = subgroup_matrix_left<f16, 32, 16>;");
    assert_contains(text, "subgroupMatrixLoad<Right, col_major>(&b0, ");
    assert_contains(text, "subgroupMatrixStore<row_major>(&s0, ");
}

static int release_text(void **state)
{
    pum_text_release(*state);
    return 0;
}

#define TEST(name) cmocka_unit_test_prestate_setup_teardown(name, NULL, release_text, &text)

int main(void)
{
    pum_text text = {0};
    const struct CMUnitTest tests[] = {
        TEST(a_kernel_reads_like_its_source),
        TEST(floats_are_exact_and_never_a_compile_error),
        TEST(inlining_keeps_the_order_of_operations),
        TEST(extensions_are_enabled_where_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
