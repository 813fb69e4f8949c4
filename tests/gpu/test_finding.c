// Listing and choosing devices, and what a machine without one is told.
#define _POSIX_C_SOURCE 200809L
#include "test.h"

#include "gpu/vulkan/instance.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct listing {
    int count;
    pum_device_kind best_kind;
    char best_name[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
} listing;

static void note_device(void *user, const pum_device_info *info)
{
    listing *seen = user;
    char id[32];
    snprintf(id, sizeof id, "vulkan:%d", seen->count);
    assert_string_equal(info->id, id);
    assert_true(info->name[0] && info->driver[0] && info->memory_bytes);
    assert_int_equal(info->prefers_fp16, info->kind != PUM_DEVICE_SOFTWARE);
    if (seen->count++ == 0) {
        seen->best_kind = info->kind;
        snprintf(seen->best_name, sizeof seen->best_name, "%s", info->name);
    }
}

static listing list_devices(void)
{
    pum_error error;
    listing seen = {0};
    assert_ok(pum_vulkan_list(note_device, &seen, &error), error);
    return seen;
}

static void check_opens(pum_gpu_options options, const char *name)
{
    pum_error error;
    pum_gpu *gpu;
    assert_ok(pum_vulkan_open(&options, &error, &gpu), error);
    assert_string_equal(gpu->info.id, "vulkan:0");
    assert_string_equal(gpu->info.name, name);
    gpu->api->close(gpu);
}

static void check_refused(pum_gpu_options options, pum_status status, const char *words)
{
    pum_error error;
    pum_gpu *gpu;
    assert_int_equal(pum_vulkan_open(&options, &error, &gpu), status);
    assert_null(gpu);
    assert_contains(error.message, words);
}

static void the_first_listed_is_the_best(void **state)
{
    (void)state;
    listing seen = list_devices();
    check_opens((pum_gpu_options){.index = -1}, seen.best_name);
    check_opens((pum_gpu_options){.index = 0, .real_only = true}, seen.best_name);

    pum_gpu_options real = {.index = -1, .real_only = true};
    if (seen.best_kind == PUM_DEVICE_SOFTWARE)
        check_refused(real, PUM_NO_DEVICE, "only the software device");
    else
        check_opens(real, seen.best_name);
}

static void wrong_options_are_answered_with_right_ones(void **state)
{
    (void)state;
    listing seen = list_devices();
    check_refused((pum_gpu_options){.index = seen.count}, PUM_NO_DEVICE, seen.best_name);
    check_refused((pum_gpu_options){.mask = "fast"}, PUM_BAD_ARGUMENT, "no-matrices");
}

static void a_device_is_chosen_by_part_of_its_name(void **state)
{
    (void)state;
    listing seen = list_devices();
    char choice[32];
    snprintf(choice, sizeof choice, "vulkan:%.6s", seen.best_name + 1);
    for (char *letter = strchr(choice, ':'); *letter; letter++)
        *letter = (char)(islower(*letter) ? toupper(*letter) : tolower(*letter));
    pum_error error;
    pum_gpu *gpu;
    assert_ok(pum_gpu_open(choice, &(pum_gpu_options){0}, &error, &gpu), error);
    assert_string_equal(gpu->info.id, "vulkan:0");
    gpu->api->close(gpu);

    assert_int_equal(pum_gpu_open("vulkan:99999999999", &(pum_gpu_options){0}, &error, &gpu),
                     PUM_NO_DEVICE);
    assert_contains(error.message, "has \"99999999999\" in its name; use vulkan:0 for");
}

static void the_environment_adds_to_the_mask(void **state)
{
    (void)state;
    pum_error error;
    pum_gpu *gpu;
    setenv("PUMICE_MASK", "max-bindings=5,max-groups=9", 1);
    assert_ok(pum_vulkan_open(&(pum_gpu_options){.mask = "max-groups=7"}, &error, &gpu), error);
    assert_true(gpu->caps.max_bindings == 5 && gpu->caps.max_groups == 7);
    gpu->api->close(gpu);
    setenv("PUMICE_MASK", "fast", 1);
    check_refused((pum_gpu_options){0}, PUM_BAD_ARGUMENT, "PUMICE_MASK: ");
    unsetenv("PUMICE_MASK");
}

static void a_missing_loader_is_named(void **state)
{
    (void)state;
    pum_error error;
    pum_vk_instance instance;
    const char *const names[] = {"libpumice-absent.so.1", NULL};
    assert_int_equal(pum_vk_instance_open(names, false, &error, &instance), PUM_NO_DEVICE);
    assert_contains(error.message, names[0]);
    assert_contains(error.message, "libvulkan1");
    pum_vk_instance_close(&instance);
}

static VKAPI_ATTR VkResult VKAPI_CALL miscount(VkInstance instance, uint32_t *count,
                                               VkPhysicalDevice *devices)
{
    (void)instance, (void)count, (void)devices;
    return VK_INCOMPLETE;
}

static void drivers_without_a_device_are_explained(void **state)
{
    (void)state;
    pum_error error;
    pum_arena arena = {0};
    pum_vk_instance instance = {.vk.EnumeratePhysicalDevices = miscount};
    pum_vk_adapter *adapters;
    int count;
    assert_int_equal(pum_vk_survey(&instance, &arena, &error, &adapters, &count), PUM_NO_DEVICE);
    assert_contains(error.message, "find no device");
    assert_contains(error.message, "DISABLE_LAYER_AMD_SWITCHABLE_GRAPHICS_1");
    pum_arena_release(&arena);
}

// Spoils the environment, and so comes last.
static void a_missing_driver_is_explained(void **state)
{
    (void)state;
    setenv("VK_ICD_FILENAMES", "pumice-absent.json", 1);
    setenv("VK_DRIVER_FILES", "pumice-absent.json", 1);
    check_refused((pum_gpu_options){.index = -1}, PUM_NO_DEVICE, "finds no driver");
    pum_error error;
    assert_int_equal(pum_vulkan_list(note_device, NULL, &error), PUM_NO_DEVICE);
    assert_contains(error.message, "mesa-vulkan-drivers");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_listed_is_the_best),
        cmocka_unit_test(wrong_options_are_answered_with_right_ones),
        cmocka_unit_test(a_device_is_chosen_by_part_of_its_name),
        cmocka_unit_test(the_environment_adds_to_the_mask),
        cmocka_unit_test(a_missing_loader_is_named),
        cmocka_unit_test(drivers_without_a_device_are_explained),
        cmocka_unit_test(a_missing_driver_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
