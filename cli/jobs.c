// A folder's results mirror its tree under the same names. Files are told apart by their identity
// rather than their paths, so that no link or spelling lets a result land on an input.
#include "jobs.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

// Paths -------------------------------------------------------------------------------------------

static const char *last_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && !strchr(PATH_SEPARATORS, name[-1]))
        name--;
    return name;
}

static char *join(const char *folder, const char *name)
{
    return text_format("%s%s%s", folder, *last_name(folder) ? "/" : "", name);
}

// With the extension of `format`, unless it has one for that.
static char *name_for(const char *path, picture_format format)
{
    picture_format own = picture_format_of_name(path);
    if (own == format)
        return text_format("%s", path);
    size_t stem = own == PICTURE_UNKNOWN ? strlen(path) : (size_t)(strrchr(path, '.') - path);
    return text_format("%.*s%s", (int)stem, path, picture_extension(format));
}

static int by_identity(const void *a, const void *b)
{
    const file_facts *x = a, *y = b;
    if (x->volume != y->volume)
        return x->volume < y->volume ? -1 : 1;
    return (x->number > y->number) - (x->number < y->number);
}

static bool is_same_file(file_facts a, file_facts b)
{
    return a.kind != FILE_MISSING && b.kind != FILE_MISSING && by_identity(&a, &b) == 0;
}

// Finding -----------------------------------------------------------------------------------------

static void add_job(job_list *jobs, job next)
{
    if ((jobs->count & (jobs->count - 1)) == 0)
        jobs->items = reallocate(jobs->items, 2 * jobs->count + 1, sizeof *jobs->items);
    jobs->items[jobs->count++] = next;
}

// A folder that is being read, or the one that is written: neither is entered again.
typedef struct ancestor {
    const struct ancestor *parent;
    file_facts facts;
} ancestor;

static bool is_among(file_facts folder, const ancestor *chain)
{
    return chain && (is_same_file(folder, chain->facts) || is_among(folder, chain->parent));
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void add_folder(job_list *jobs, const char *from, const char *to, const ancestor *chain,
                       picture_format wanted)
{
    word_list names;
    jobs->incomplete |= !folder_list(from, &names);
    if (names.count > 0)
        qsort(names.words, names.count, sizeof *names.words, by_text);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.words[i];
        if (name[0] == '.')
            continue;
        char *source = join(from, name), *mirror = join(to, name);
        file_facts facts = file_examine(source);
        picture_format own = picture_format_of_name(name), format = wanted ? wanted : own;
        if (facts.kind == FILE_FOLDER && !is_among(facts, chain))
            add_folder(jobs, source, mirror, &(ancestor){chain, facts}, wanted);
        else if (own && (facts.kind == FILE_REGULAR || facts.kind == FILE_MISSING))
            add_job(jobs,
                    (job){text_format("%s", source), name_for(mirror, format), facts, format});
        else
            jobs->left_out += facts.kind != FILE_FOLDER;
        free(source);
        free(mirror);
    }
    words_free_all(&names);
}

// Many file systems ignore the case of letters.
static int by_destination(const void *a, const void *b)
{
    const char *x = (*(job *const *)a)->destination, *y = (*(job *const *)b)->destination;
    for (; *x && tolower((uint8_t)*x) == tolower((uint8_t)*y); x++)
        y++;
    return tolower((uint8_t)*x) - tolower((uint8_t)*y);
}

// Where a change of format would give two results one name, those that are converted keep their old
// extension too: a.jpg.png beside a.png. Gives whether any was renamed.
static bool separate_namesakes(job_list *jobs)
{
    job **order = allocate(jobs->count, sizeof(job *));
    bool *shared = allocate(jobs->count, sizeof *shared), renamed = false;
    for (size_t i = 0; i < jobs->count; i++)
        order[i] = &jobs->items[i];
    qsort(order, jobs->count, sizeof(job *), by_destination);
    for (size_t i = 1; i < jobs->count; i++)
        if (by_destination(&order[i - 1], &order[i]) == 0)
            shared[i - 1] = shared[i] = true;
    for (size_t i = 0; i < jobs->count; i++) {
        job *work = order[i];
        if (!shared[i] || picture_format_of_name(work->source) == work->format ||
            strlen(last_name(work->destination)) > 255)
            continue;
        char *old = work->destination, *dot = strrchr(old, '.');
        work->destination =
            text_format("%.*s%s%s", (int)(dot - old), old, strrchr(work->source, '.'), dot);
        free(old);
        renamed = true;
    }
    free(order);
    free(shared);
    return renamed;
}

static bool find_in_folder(const options *given, file_facts from, file_facts to, job_list *out)
{
    if (to.kind != FILE_FOLDER && to.kind != FILE_MISSING)
        return fail("%s is a folder, so %s must be one too", given->source, given->destination);
    if (is_same_file(from, to))
        return fail("the results would overwrite the pictures in %s; name another folder for them",
                    given->source);
    out->of_folder = true;
    add_folder(out, given->source, given->destination, &(ancestor){&(ancestor){NULL, to}, from},
               given->format);
    if (out->count == 0)
        return !out->incomplete && fail("%s holds no PNG, JPEG or WebP file", given->source);
    if (out->left_out > 0)
        note("leaving out %zu file%s not named as PNG, JPEG or WebP", out->left_out,
             plural(out->left_out));
    while (separate_namesakes(out))
        continue;
    return true;
}

static bool find_one(const options *given, file_facts from, file_facts to, job_list *out)
{
    const char *path = given->destination;
    job work = {.facts = from, .format = given->format};
    if (to.kind == FILE_FOLDER || !*last_name(path)) {
        work.format = work.format ? work.format : picture_format_of_name(given->source);
        work.format = work.format ? work.format : PICTURE_PNG;
        char *mirror = join(path, last_name(given->source));
        work.destination = name_for(mirror, work.format);
        free(mirror);
    } else {
        picture_format named = picture_format_of_name(path);
        if (!named && !work.format)
            return fail("the name %s tells no format; end it in .png, .jpg or .webp, or in / for a "
                        "folder",
                        path);
        if (named && work.format && named != work.format)
            return fail("the name %s and --format disagree; leave out the option", path);
        work.format = named ? named : work.format;
        work.destination = text_format("%s", path);
    }
    work.source = text_format("%s", given->source);
    add_job(out, work);
    return true;
}

// Fails the jobs that would overwrite an input, and skips those that are finished.
static void check_destinations(const options *given, job_list *jobs)
{
    file_facts *inputs = allocate(jobs->count + 1, sizeof *inputs);
    for (size_t i = 0; i < jobs->count; i++)
        inputs[i] = jobs->items[i].facts;
    inputs[jobs->count] = file_examine(given->model);
    qsort(inputs, jobs->count + 1, sizeof *inputs, by_identity);
    for (job *work = jobs->items; work < jobs->items + jobs->count; work++) {
        file_facts old = file_examine(work->destination);
        if (old.kind != FILE_REGULAR)
            continue;
        if (bsearch(&old, inputs, jobs->count + 1, sizeof *inputs, by_identity)) {
            report("error", "%s is an input, and is never overwritten; write the result elsewhere",
                   work->destination);
            work->outcome = JOB_FAILED;
        } else if (jobs->of_folder && !given->force && old.size > 0 &&
                   old.modified >= work->facts.modified) {
            work->outcome = JOB_SKIPPED;
        }
    }
    free(inputs);
}

bool jobs_find(const options *given, job_list *out)
{
    *out = (job_list){0};
    file_facts from = file_examine(given->source);
    if (from.kind == FILE_MISSING)
        return fail("cannot open %s: %s", given->source,
                    errno == ENOENT ? "there is no such file or folder" : strerror(errno));
    file_facts to = file_examine(given->destination);
    if (!(from.kind == FILE_FOLDER ? find_in_folder : find_one)(given, from, to, out))
        return false;
    check_destinations(given, out);
    return true;
}

size_t jobs_count(const job_list *jobs, job_outcome outcome)
{
    size_t count = 0;
    for (size_t i = 0; i < jobs->count; i++)
        count += jobs->items[i].outcome == outcome;
    return count;
}

void jobs_release(job_list *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        free(jobs->items[i].source);
        free(jobs->items[i].destination);
    }
    free(jobs->items);
}

// Writing -----------------------------------------------------------------------------------------

static bool write_bytes(FILE *stream, const void *content)
{
    const bytes *file = content;
    return fwrite(file->data, 1, file->size, stream) == file->size;
}

bool job_write(const job_list *jobs, const job *work, bytes content)
{
    const char *path = work->destination, *name = last_name(path);
    char *folder = text_format("%.*s", (int)(name - path) - (name > path), path);
    bool ok = staging_make_folder(folder) &&
              (jobs->of_folder ? staging_write(folder, name, write_bytes, &content)
                               : staging_write_path(path, write_bytes, &content)) &&
              staging_commit();
    staging_discard();
    free(folder);
    return ok;
}
