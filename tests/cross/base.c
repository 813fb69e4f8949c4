// The platform code of src/base, in ISO C alone, since cmocka is not at hand for other systems. It
// works in the current folder, which test_targets.py prepares and then looks at.
#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/library.h"
#include "base/thread.h"

#include <stdio.h>
#include <string.h>

#define FOLDER "größe 模型 🙂"
#define LONG_NAME "a folder with a name of sixty characters, to make paths long/"

static int failures;

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (void)(failures++, printf("line %d: %s\n", __LINE__, #condition)))

static bool write_text(const char *path, const char *text)
{
    const pum_bytes parts[] = {{0}, {(const uint8_t *)text, strlen(text)}};
    return pum_file_replace(path, parts, 2, NULL) == PUM_OK;
}

static bool holds(const char *path, const char *text)
{
    pum_bytes bytes;
    if (pum_file_map(path, NULL, &bytes) != PUM_OK)
        return false;
    pum_file_evict(bytes);
    bool same = bytes.size == strlen(text) && (!*text || !memcmp(bytes.data, text, bytes.size));
    pum_file_unmap(&bytes);
    return same;
}

static bool is_refused(const char *path, const char *reason)
{
    pum_error error;
    pum_bytes bytes;
    return pum_file_map(path, &error, &bytes) == PUM_IO_ERROR && strstr(error.message, reason);
}

static void check_files(void)
{
    const char *path = FOLDER "/new/файл";
    CHECK(!pum_file_exists(path) && is_refused(path, "cannot open " FOLDER "/new/файл: "));
    CHECK(write_text(path, "") && holds(path, ""));
    CHECK(write_text(path, "two\nlines") && holds(path, "two\nlines"));
    CHECK(is_refused(FOLDER, "a folder"));
    CHECK(!write_text(FOLDER "/new", "a folder has this name"));
    CHECK(is_refused("\xff is no UTF-8", "cannot open"));

    path = LONG_NAME LONG_NAME LONG_NAME LONG_NAME LONG_NAME "file";
    CHECK(write_text(path, "deep") && pum_file_exists(path) && holds(path, "deep"));
    pum_folder_trim(FOLDER, ".old", 14);
}

static void check_environment(void)
{
    pum_arena arena = {0};
    const char *value;
    CHECK(pum_environment_get(&arena, "GREETING", NULL, &value) == PUM_OK);
    CHECK(value && strcmp(value, FOLDER) == 0);
    CHECK(pum_environment_get(&arena, "NO_SUCH_VARIABLE", NULL, &value) == PUM_OK && !value);
    CHECK(pum_physical_memory_bytes() > 1 << 28);
    const char *cache = pum_user_cache_folder(&arena);
    CHECK(cache && write_text(pum_arena_printf(&arena, "%s/entry", cache), "cached"));
    pum_arena_release(&arena);
}

// The current folder and FOLDER each hold a copy of Pumice's own library.
static void check_libraries(void)
{
    CHECK(!pum_library_open("planted.dll"));
    pum_library *library = pum_library_open(FOLDER "/planted.dll");
    CHECK(library);
    if (!library)
        return;
    pum_function version = pum_library_find(library, "pum_version");
    CHECK(version && strcmp(((const char *(*)(void))version)(), PUM_VERSION) == 0);
    CHECK(!pum_library_find(library, "pum_file_map"));
    pum_library_close(library);
}

static void check_formats(void)
{
    pum_error error;
    pum_error_set(&error, PUM_OK, "%zu %lld %g", (size_t)1 << 40, -1LL, 1e-7);
    CHECK(strcmp(error.message, "1099511627776 -1 1e-07") == 0);
}

// Two threads take turns, so each must wake the other.
typedef struct rally {
    pum_mutex *lock;
    pum_condition *hit;
    int hits;
} rally;

static void play(rally *game, int side)
{
    pum_mutex_lock(game->lock);
    for (int turn = 0; turn < 100; turn++) {
        while (game->hits % 2 != side)
            pum_condition_wait(game->hit, game->lock);
        game->hits++;
        pum_condition_wake_all(game->hit);
    }
    pum_mutex_unlock(game->lock);
}

static void play_second(void *game)
{
    play(game, 1);
}

static void check_threads(void)
{
    double start_ms = pum_clock_ms();
    rally game = {pum_mutex_create(), pum_condition_create()};
    pum_thread *other = pum_thread_start(play_second, &game);
    if (other)
        play(&game, 0);
    pum_thread_join(other);
    CHECK(game.hits == 200);
    CHECK(pum_clock_ms() > start_ms);
    CHECK(pum_core_count() >= 1);
    pum_condition_destroy(game.hit);
    pum_mutex_destroy(game.lock);
}

int main(void)
{
    check_files();
    check_environment();
    check_libraries();
    check_formats();
    check_threads();
    return failures > 0;
}
