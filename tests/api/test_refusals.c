// What compute.h refuses. The device's table of functions is replaced by one that counts, to show
// that the driver never hears of any of it.

#include "api/objects.h"
#include "api/workshop.h"
#include "gpu/vulkan/device.h"

static const uint32_t scale_code[] = {
#include "scale.comp.inc"
};
static const uint32_t gather_code[] = {
#include "gather.comp.inc"
};
static const uint32_t sample_code[] = {
#include "sample.comp.inc"
};
static const uint32_t count_code[] = {
#include "count.comp.inc"
};

static int driver_calls;

static VKAPI_ATTR VkResult VKAPI_CALL note_module(VkDevice device,
                                                  const VkShaderModuleCreateInfo *info,
                                                  const VkAllocationCallbacks *allocator,
                                                  VkShaderModule *out)
{
    (void)device, (void)info, (void)allocator, (void)out;
    driver_calls++;
    return VK_ERROR_UNKNOWN;
}

static VKAPI_ATTR VkResult VKAPI_CALL note_commands(VkCommandBuffer commands,
                                                    const VkCommandBufferBeginInfo *info)
{
    (void)commands, (void)info;
    driver_calls++;
    return VK_ERROR_UNKNOWN;
}

static void watch_driver(const workshop *w)
{
    pum_vk_functions *vk = &pum_vk_device_of(w->device->engine.gpu)->vk;
    vk->CreateShaderModule = note_module;
    vk->BeginCommandBuffer = note_commands;
    driver_calls = 0;
}

static void finish(workshop *w)
{
    assert_int_equal(driver_calls, 0);
    workshop_close(w);
}

static pum_status create(workshop *w, const void *code, size_t bytes, const pum_argument *constant)
{
    pum_shader *shader;
    pum_shader_options options = {sizeof options, NULL, constant, constant != NULL};
    pum_status status = pum_shader_create(w->device, code, bytes, &options, &w->error, &shader);
    assert_null(shader);
    return status;
}

// The index of the first instruction with this opcode.
static size_t find(const uint32_t *code, uint32_t op)
{
    size_t at = 5;
    while ((code[at] & 0xFFFF) != op)
        at += code[at] >> 16;
    return at;
}

enum { EXECUTION_MODE = 16, CAPABILITY = 17, STORE = 62 };

static void the_watch_sees_a_good_shader(void **state)
{
    (void)state;
    workshop w = workshop_open(NULL);
    watch_driver(&w);
    assert_refused(&w, create(&w, count_code, sizeof count_code, NULL), PUM_DEVICE_ERROR,
                   "compile");
    assert_refused(&w, pum_list_run(w.list, &w.error), PUM_DEVICE_ERROR, "record");
    assert_int_equal(driver_calls, 2);
    workshop_close(&w);
}

static void malformed_spirv_is_refused(void **state)
{
    (void)state;
    workshop w = workshop_open(NULL);
    watch_driver(&w);
    for (size_t bytes = 0; bytes < sizeof count_code; bytes++)
        assert_int_not_equal(create(&w, count_code, bytes, NULL), PUM_OK);
    assert_refused(&w, create(&w, "#version 450\nvoid main() {}\n", 28, NULL), PUM_BAD_MODEL,
                   "SPIR-V");

    size_t store = find(count_code, STORE);
    const struct {
        size_t at;
        uint32_t word;
        pum_status status;
    } damages[] = {
        {3, 2, PUM_BAD_MODEL},                                    // The bound of the ids.
        {store, STORE, PUM_BAD_MODEL},                            // A length of zero.
        {store, 0xFFFF0000 | STORE, PUM_BAD_MODEL},               // One beyond the end.
        {store + 1, count_code[3] + 9, PUM_BAD_MODEL},            // An id that is not defined.
        {find(count_code, CAPABILITY) + 1, 4479, PUM_BAD_MODEL},  // No Shader capability.
    };
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        uint32_t code[COUNT_OF(count_code)];
        memcpy(code, count_code, sizeof code);
        code[damages[i].at] = damages[i].word;
        assert_int_equal(create(&w, code, sizeof code, NULL), damages[i].status);
    }
    finish(&w);
}

static void a_workgroup_of_zero_or_too_many_threads_is_refused(void **state)
{
    (void)state;
    workshop w = workshop_open("max-threads=128");
    watch_driver(&w);
    uint32_t size = 0;
    pum_argument width = {"id:0", {PUM_UINT32, .data = &size}};
    assert_refused(&w, create(&w, scale_code, sizeof scale_code, &width), PUM_BAD_MODEL,
                   "workgroup");
    size = 129;
    assert_refused(&w, create(&w, scale_code, sizeof scale_code, &width), PUM_UNSUPPORTED,
                   "129 threads in a workgroup");
    size = UINT32_MAX;
    assert_int_not_equal(create(&w, scale_code, sizeof scale_code, &width), PUM_OK);

    // In the execution mode, and in the constant that glslang adds, which has the last word.
    uint32_t code[COUNT_OF(count_code)];
    memcpy(code, count_code, sizeof code);
    code[find(code, EXECUTION_MODE) + 3] = 0;
    for (size_t at = 5; at < COUNT_OF(code); at += code[at] >> 16)
        if (code[at] == (4 << 16 | 43) && code[at + 3] == 4)
            code[at + 3] = 0;
    assert_refused(&w, create(&w, code, sizeof code, NULL), PUM_BAD_MODEL, "workgroup");
    finish(&w);
}

static void specialisation_constants_are_checked(void **state)
{
    (void)state;
    workshop w = workshop_open(NULL);
    watch_driver(&w);
    float two[2] = {0};
    const struct {
        pum_argument given;
        pum_status status;
        const char *words;
    } cases[] = {
        {{"ofset", {.data = two}}, PUM_BAD_ARGUMENT, "\"offset\""},
        {{"offset", {PUM_INT32, .data = two}},
         PUM_BAD_INPUT,
         "int32, and the shader declares float32"},
        {{"offset", HOST(PUM_FLOAT32, two)}, PUM_BAD_INPUT, "8 bytes, and the shader declares 4"},
        {{"offset"}, PUM_BAD_INPUT, "on the host"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(&w, create(&w, scale_code, sizeof scale_code, &cases[i].given),
                       cases[i].status, cases[i].words);
    finish(&w);
}

typedef struct mistake {
    size_t index;  // Of the good argument that it replaces; without a name, it removes that.
    pum_argument given;
    const char *words;
    pum_status status;  // PUM_OK stands for PUM_BAD_INPUT.
} mistake;

static void check_mistakes(workshop *w, pum_shader *shader, const pum_dispatch *good,
                           const mistake *mistakes, size_t count)
{
    for (const mistake *m = mistakes; m < mistakes + count; m++) {
        pum_argument arguments[8];
        pum_dispatch dispatch = {sizeof dispatch, arguments, good->argument_count};
        memcpy(arguments, good->arguments, good->argument_count * sizeof *arguments);
        arguments[m->index] = m->given.name ? m->given : arguments[--dispatch.argument_count];
        assert_refused(w, pum_shader_run(shader, &dispatch, &w->error),
                       m->status ? m->status : PUM_BAD_INPUT, m->words);
    }
    OK(w, pum_list_add_dispatch(w->list, shader, good, &w->error));
}

static void missing_undersized_and_oversized_arguments_are_refused(void **state)
{
    (void)state;
    workshop w = workshop_open("max-binding-bytes=1024,max-groups=100,wide-alignment");
    workshop other = workshop_open(NULL);
    pum_shader *shader = SHADER(&w, scale_code);
    pum_buffer *buffer = some_buffer(&w, NULL, 2048), *foreign = some_buffer(&other, NULL, 16);
    pum_image *image = some_image(&w, PUM_TEXEL_R32_FLOAT, 1, 1);
    watch_driver(&w);
    float x[4] = {0};
    int32_t bias[2] = {0};
    pum_dispatch *good = DISPATCH({"source", HOST(PUM_FLOAT32, x)},
                                  {"target", {PUM_FLOAT32, 1, {4}, .buffer = buffer}},
                                  {"scale", {.data = x}}, {"bias", HOST(PUM_INT32, bias)});
    const mistake mistakes[] = {
        {0, {0}, "no argument for \"source\", which is a storage buffer"},
        {2, {0}, "no argument for \"scale\", which is a push constant"},
        {0, {"sauce"}, "it has \"source\", \"target\"", PUM_BAD_ARGUMENT},
        {0, {"data"}, "more than one", PUM_BAD_ARGUMENT},
        {0, {"target", HOST(PUM_FLOAT32, x)}, "more often"},
        {0, {"source", {.rank = 1, {4}}}, "needs a buffer or host data"},
        {0, {"source", {.image = image}}, "needs a buffer or host data"},
        {0, {"source", {.data = x, .buffer = buffer}}, "set one of"},
        {0, {"source", HOST(PUM_INT32, bias)}, "it is int32, and the shader declares float32"},
        {0, {"source", {PUM_UINT8, 1, {6}, x}}, "whole items of 4"},
        {0, {"source", {.rank = 1, {0}, x}}, "empty"},
        {0, {"source", {.rank = 1, {-1}, x}}, "negative"},
        {0, {"source", {.rank = 9, .data = x}}, "rank 9"},
        {0, {"source", {.rank = 3, {1 << 30, 1 << 30, 1 << 30}, x}}, "too many"},
        {0, {"source", {.rank = 1, {1 << 30}, x}}, "binds at most 1024"},
        {0, {"source", {.rank = 1, {257}, .buffer = buffer}}, "binds at most 1024"},
        {0, {"source", {.rank = 1, {65}, NULL, buffer, 1792}}, "its buffer has 2048"},
        {0, {"source", {.buffer = buffer, .offset = UINT64_MAX}}, "its buffer has 2048"},
        {0, {"source", {.buffer = buffer, .offset = 16}}, "multiples of 256"},
        {0, {"source", {.buffer = foreign}}, "another device"},
        {3, {"bias", {PUM_INT32, .data = bias}}, "4 bytes, and the shader declares 8"},
        {3, {"bias", {PUM_INT32, 1, {2}, .buffer = buffer}}, "on the host"},
    };
    check_mistakes(&w, shader, good, mistakes, COUNT_OF(mistakes));

    good->threads[0] = 401;
    assert_refused(&w, pum_shader_run(shader, good, &w.error), PUM_BAD_INPUT,
                   "101 workgroups along x");
    good->groups[0] = 1;
    assert_refused(&w, pum_shader_run(shader, good, &w.error), PUM_BAD_ARGUMENT, "at most one of");
    workshop_close(&other);
    finish(&w);
}

static void blocks_images_and_samplers_must_suit_the_shader(void **state)
{
    (void)state;
    workshop w = workshop_open(NULL);
    pum_shader *gather = SHADER(&w, gather_code), *sample = SHADER(&w, sample_code);
    pum_image *flat = some_image(&w, PUM_TEXEL_RGBA32_FLOAT, 2, 2);
    pum_image *bytes = some_image(&w, PUM_TEXEL_RGBA8_UNORM, 2, 2);
    pum_image *integers = some_image(&w, PUM_TEXEL_R32_UINT, 2, 2), *volume;
    pum_sampler *plain, *bordered;
    pum_image_options cube = {sizeof cube, PUM_TEXEL_R32_FLOAT, 1, 1, 1};
    pum_sampler_options border = {sizeof border, .wrap = {PUM_SAMPLER_BORDER},
                                  PUM_SAMPLER_BLACK_INT};
    OK(&w, pum_image_create(w.device, &cube, &w.error, &volume));
    OK(&w, pum_sampler_create(w.device, NULL, &w.error, &plain));
    OK(&w, pum_sampler_create(w.device, &border, &w.error, &bordered));
    watch_driver(&w);

    float x[4] = {0}, result;
    const mistake blocks[] = {
        {0, {"Settings", {PUM_UINT8, 1, {12}, x}}, "12 bytes, and the shader needs at least 16"},
        {0, {"Settings", HOST(PUM_FLOAT32, x)}, "raw bytes"},
        {1, {"volume", {.image = flat}}, "3 dimensions"},
        {1, {"volume", {.image = volume}, plain}, "takes no sampler"},
        {1, {"volume", {.data = x}}, "takes no buffer"},
        {2, {"blend"}, "needs a sampler"},
        {3, {0}, "array of 2 bindings, and has 1"},
    };
    check_mistakes(&w, gather,
                   DISPATCH({"Settings", {PUM_UINT8, 1, {16}, x}}, {"volume", {.image = volume}},
                            {"blend", .sampler = plain}, {"parts", {.data = x}},
                            {"parts", {.data = x}}, {"result", {.data = &result}}),
                   blocks, COUNT_OF(blocks));
    const mistake images[] = {
        {0, {"source", {.image = bytes}}, "needs a sampler"},
        {0, {"source", .sampler = plain}, "needs an image"},
        {0, {"source", {.image = integers}, plain}, "gives unsigned integers"},
        {0, {"source", {.image = bytes}, bordered}, "a float border"},
        {1, {"target", {.image = bytes}}, "is RGBA8_UNORM, but the shader declares RGBA32_FLOAT"},
    };
    check_mistakes(&w, sample,
                   DISPATCH({"source", {.image = bytes}, plain}, {"target", {.image = flat}}),
                   images, COUNT_OF(images));
    pum_image_release(volume);
    pum_sampler_release(plain);
    pum_sampler_release(bordered);
    finish(&w);
}

static void copies_must_fit(void **state)
{
    (void)state;
    workshop w = workshop_open(NULL);
    pum_buffer *buffer = some_buffer(&w, NULL, 64);
    pum_array image = {.image = some_image(&w, PUM_TEXEL_R32_FLOAT, 4, 2)};
    pum_array narrow = {.image = some_image(&w, PUM_TEXEL_R8_UNORM, 4, 2)};
    watch_driver(&w);
    float x[12] = {0};
    pum_array eight = {PUM_FLOAT32, 1, {8}, .buffer = buffer};
    const struct {
        pum_array from, to;
        pum_region region;
        const char *words;
    } cases[] = {
        {HOST(PUM_FLOAT32, x), eight, {0}, "12 elements, and the target 8"},
        {{PUM_INT32, 1, {8}, x}, eight, {0}, "use pum_list_add_cast()"},
        {{PUM_FLOAT32, 1, {8}, NULL, buffer, 4}, eight, {0}, "overlap"},
        {{PUM_FLOAT32, 1, {8}, x}, {PUM_FLOAT32, 1, {8}, x + 1}, {0}, "overlaps part of another"},
        {HOST(PUM_FLOAT32, x), image, {0}, "the image has 32 bytes, and the array 48"},
        {image, narrow, {0}, "R32_FLOAT and R8_UNORM"},
        {image, image, {sizeof(pum_region), .to = {1}, .extent = {2}}, "overlap"},
        {image, eight, {sizeof(pum_region), {3}, .extent = {2}}, "2 texels from x = 3"},
        {eight, image, {sizeof(pum_region), .to = {0, 2}}, "from y = 2"},
        {image, eight, {sizeof(pum_region), .row_bytes = 12}, "cannot lie 12 bytes apart"},
        {image,
         eight,
         {sizeof(pum_region), .row_bytes = 20},
         "take 36 bytes, and the array has 32"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const pum_region *region = cases[i].region.size ? &cases[i].region : NULL;
        assert_refused(&w,
                       pum_list_add_copy(w.list, &cases[i].from, &cases[i].to, region, &w.error),
                       PUM_BAD_INPUT, cases[i].words);
    }
    pum_array turned = {PUM_FLOAT32, 2, {4, 2}, x};
    assert_refused(&w, pum_list_add_cast(w.list, &image, &turned, &w.error), PUM_BAD_INPUT,
                   "must be Cx2x4 or 2x4xC");
    finish(&w);
}

static void oversized_objects_and_inputs_are_refused(void **state)
{
    (void)state;
    workshop w = workshop_open("max-buffer-bytes=65536,max-binding-bytes=4096");
    pum_model *model = load_model(conv_model, NULL);
    pum_buffer *buffer = some_buffer(&w, NULL, 65536);
    watch_driver(&w);
    pum_buffer_options huge = {sizeof huge, UINT64_MAX};
    assert_refused(&w, pum_buffer_create(w.device, &huge, &w.error, &w.buffers[1]), PUM_NO_MEMORY,
                   "allows 65536");
    pum_image_options image = {sizeof image, PUM_TEXEL_R8_UNORM, 1 << 30, 1};
    assert_refused(&w, pum_image_create(w.device, &image, &w.error, w.images), PUM_UNSUPPORTED,
                   "too large");
    image.width = 0;
    assert_refused(&w, pum_image_create(w.device, &image, &w.error, w.images), PUM_BAD_ARGUMENT,
                   "empty");

    const struct {
        int64_t side, output_side;
        pum_status status;
        const char *words;
    } cases[] = {
        {1 << 16, 0, PUM_BAD_INPUT, "fewer than 2^31 elements"},
        {128, 0, PUM_BAD_INPUT, "input \"data\": the array takes 196608 bytes"},
        {64, 0, PUM_BAD_INPUT, "output \"out\": the array takes 81920 bytes"},
        {4, 3, PUM_BAD_INPUT, "the model gives 5x4x4"},
        {32, 0, PUM_UNSUPPORTED, "use a session"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t side = cases[i].side, other = cases[i].output_side;
        pum_argument input = {"data", {PUM_FLOAT32, 3, {3, side, side}, .buffer = buffer}};
        pum_argument output = {"out",
                               {PUM_FLOAT32, other ? 3 : 0, {5, other, other}, .buffer = buffer}};
        pum_model_call call = {sizeof call, &input, &output, 1, 1};
        assert_refused(&w, pum_list_add_model(w.list, model, &call, &w.error), cases[i].status,
                       cases[i].words);
    }
    pum_model_release(model);
    finish(&w);
}

static void the_cpu_has_none_of_this(void **state)
{
    (void)state;
    workshop w = {open_device("cpu", NULL)};
    assert_refused(&w, pum_list_create(w.device, NULL, &w.error, &w.list), PUM_UNSUPPORTED,
                   "a list needs a GPU, and the device \"cpu\" has none");
    assert_refused(&w, create(&w, count_code, sizeof count_code, NULL), PUM_UNSUPPORTED,
                   "this is \"cpu\"");
    workshop_close(&w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_watch_sees_a_good_shader),
        cmocka_unit_test(malformed_spirv_is_refused),
        cmocka_unit_test(a_workgroup_of_zero_or_too_many_threads_is_refused),
        cmocka_unit_test(specialisation_constants_are_checked),
        cmocka_unit_test(missing_undersized_and_oversized_arguments_are_refused),
        cmocka_unit_test(blocks_images_and_samplers_must_suit_the_shader),
        cmocka_unit_test(copies_must_fit),
        cmocka_unit_test(oversized_objects_and_inputs_are_refused),
        cmocka_unit_test(the_cpu_has_none_of_this),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
