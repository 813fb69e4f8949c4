// Reflection of what glslang compiles.
#include "test.h"

#include "spirv/reflect.h"

static const uint32_t everything[] = {
#include "everything_vk11.comp.inc"
};

typedef struct fixture {
    pum_arena arena;
    pum_error error;
    pum_spv_module module;
    pum_spv_kernel kernel;
} fixture;

static int set_up(void **state)
{
    static fixture f;
    *state = &f;
    pum_bytes bytes = {(const uint8_t *)everything, sizeof everything};
    assert_ok(pum_spv_read(bytes, &f.arena, &f.error, &f.module), f.error);
    assert_ok(pum_spv_reflect(&f.module, NULL, &f.arena, &f.error, &f.kernel), f.error);
    return 0;
}

static int tear_down(void **state)
{
    pum_arena_release(&((fixture *)*state)->arena);
    return 0;
}

static void bindings_are_described_in_order(void **state)
{
    static const pum_spv_binding expected[] = {
        {0, 0, "source", "Source", "values", PUM_SPV_STORAGE_BUFFER, 1, 1, 0, PUM_FLOAT32, 0, 4},
        {0, 1, "", "Target", "", PUM_SPV_STORAGE_BUFFER, 1, 1, 1, PUM_SPV_MIXED, 16, 16},
        {0, 2, "settings", "Settings", "", PUM_SPV_UNIFORM_BUFFER, 1, 1, 0, PUM_FLOAT32, 84},
        {1, 0, "picture", "", "", PUM_SPV_COMBINED_IMAGE, 1, 1, 0, PUM_FLOAT32,
         .image = {SpvDim2D}},
        {1, 1, "canvas", "", "", PUM_SPV_STORAGE_IMAGE, 1, 0, 1, PUM_FLOAT32,
         .image = {SpvDim2D, SpvImageFormatRgba8}},
        {1, 2, "volume", "", "", PUM_SPV_SAMPLED_IMAGE, 1, 1, 0, PUM_INT32, .image = {SpvDim3D}},
        {1, 3, "nearest", "", "", PUM_SPV_SAMPLER, 1, 0, 0, PUM_SPV_MIXED},
        {2, 0, "as_quads", "Quads", "quads", PUM_SPV_STORAGE_BUFFER, 1, 1, 1, PUM_SPV_MIXED, 0, 4},
        {0, 7, "unused", "Idle", "idle", PUM_SPV_STORAGE_BUFFER, 1, 0, 0, PUM_FLOAT32, 0, 4},
    };
    const pum_spv_kernel *kernel = &((fixture *)*state)->kernel;
    assert_int_equal(kernel->binding_count, 8);
    assert_int_equal(kernel->unused_count, 1);
    for (int i = 0; i < 9; i++) {
        const pum_spv_binding *got = &kernel->bindings[i], *want = &expected[i];
        assert_string_equal(got->name, want->name);
        assert_string_equal(got->block, want->block);
        assert_string_equal(got->member, want->member);
        assert_int_equal(got->set * 100 + got->number, want->set * 100 + want->number);
        assert_int_equal(got->kind, want->kind);
        assert_int_equal(got->count, want->count);
        assert_int_equal(got->reads, want->reads);
        assert_int_equal(got->writes, want->writes);
        assert_int_equal(got->dtype, want->dtype);
        assert_int_equal(got->size, want->size);
        assert_int_equal(got->stride, want->stride);
        assert_int_equal(got->image.dimension, want->image.dimension);
        assert_int_equal(got->image.format, want->image.format);
    }
}

static void assert_constant(const pum_spv_constant *got, pum_spv_constant want)
{
    assert_string_equal(got->name, want.name);
    assert_int_equal(got->dtype, want.dtype);
    assert_int_equal(got->count, want.count);
    assert_int_equal(got->offset, want.offset);
    assert_int_equal(got->size, want.size);
    assert_int_equal(got->bits, want.bits);
}

static void constants_have_names_and_types(void **state)
{
    fixture *f = *state;
    assert_int_equal(f->kernel.pushed_count, 3);
    assert_int_equal(f->kernel.pushed_bytes, 40);
    assert_constant(&f->kernel.pushed[0], (pum_spv_constant){"n", PUM_INT32, 1, 0, 4});
    assert_constant(&f->kernel.pushed[1], (pum_spv_constant){"colour", PUM_FLOAT32, 4, 16, 16});
    assert_constant(&f->kernel.pushed[2], (pum_spv_constant){"pair", PUM_FLOAT32, 2, 32, 8});

    static const pum_spv_constant by_id[] = {
        {"", PUM_UINT32, 1, 0, 4, .bits = 1},
        {"ROWS", PUM_INT32, 1, 0, 4, .bits = 3},
        {"GAIN", PUM_FLOAT32, 1, 0, 4, .bits = 0x3F000000},
        {"FLIP", PUM_BOOL, 1, 0, 1, .bits = 0},
    };
    pum_spv_constant *constants;
    int count;
    assert_ok(pum_spv_list_constants(&f->module, &f->arena, &f->error, &constants, &count),
              f->error);
    assert_true(count >= 4);  // glslang may declare the workgroup's size twice.
    for (int i = 0; i < count; i++)
        assert_constant(&constants[i], by_id[constants[i].id]);
}

static void sizes_follow_specialisation(void **state)
{
    fixture *f = *state;
    pum_spv_specialize(&f->module, 0, 64);
    pum_spv_specialize(&f->module, 1, 5);

    // The words themselves have changed.
    pum_bytes bytes = {(const uint8_t *)f->module.words, sizeof everything};
    pum_spv_module again;
    assert_ok(pum_spv_read(bytes, &f->arena, &f->error, &again), f->error);
    for (int i = 0; i < 2; i++) {
        const pum_spv_module *module = i ? &again : &f->module;
        assert_ok(pum_spv_reflect(module, "main", &f->arena, &f->error, &f->kernel), f->error);
        assert_memory_equal(f->kernel.group, ((uint32_t[]){64, 2, 1}), sizeof f->kernel.group);
        assert_int_equal(f->kernel.shared_bytes, 16 + 64 * 5 * 16);
        assert_int_equal(f->kernel.bindings[2].size, 48 + 4 * 16 + 4);
    }
}

static void empty_sizes_and_unknown_entries_are_refused(void **state)
{
    fixture *f = *state;
    assert_int_equal(pum_spv_reflect(&f->module, "other", &f->arena, &f->error, &f->kernel),
                     PUM_BAD_ARGUMENT);
    assert_contains(f->error.message, "no entry point 'other'; it has 'main'");

    pum_spv_specialize(&f->module, 1, (uint32_t)-2);
    assert_int_equal(pum_spv_reflect(&f->module, NULL, &f->arena, &f->error, &f->kernel),
                     PUM_BAD_MODEL);
    assert_contains(f->error.message, "no length");

    pum_spv_specialize(&f->module, 0, 0);
    assert_int_equal(pum_spv_reflect(&f->module, NULL, &f->arena, &f->error, &f->kernel),
                     PUM_BAD_MODEL);
    assert_contains(f->error.message, "workgroup size of 0 x 2 x 1");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(bindings_are_described_in_order),
        TEST(constants_have_names_and_types),
        TEST(sizes_follow_specialisation),
        TEST(empty_sizes_and_unknown_entries_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
