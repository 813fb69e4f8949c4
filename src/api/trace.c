// A session's history in Chrome's trace format: what loading took, and the steps of the last run.
//
// The format wants the events of a track to nest, so whatever can overlap has a track of its own.
// Numbers are written as integers, which no locale changes and no rounding makes overlap.

#include "api/session.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>

typedef enum track {
    DEVICE = 1,
    MODEL,
    SESSION,
    STEPS,
    COMPILER,
    COMPILER_THREADS,  // The first of them.
} track;

typedef struct writer {
    pum_text *text;
    double origin_ms;
    pum_period step;  // The last one.
    int track_end;    // Beyond the last track that has an event.
} writer;

static int64_t nanoseconds(const writer *w, double clock_ms)
{
    return pum_max(llround((clock_ms - w->origin_ms) * 1e6), 0);
}

static void add_microseconds(const writer *w, const char *key, int64_t ns)
{
    pum_text_printf(w->text, ",\"%s\":%" PRId64 ".%03d", key, ns / 1000, (int)(ns % 1000));
}

// Leaves the event open for its arguments.
static void begin_event(writer *w, int on, const char *category, const char *name, pum_period span)
{
    int64_t start = nanoseconds(w, span.start_ms);
    pum_text_printf(w->text, "{\"ph\":\"X\",\"pid\":1,\"tid\":%d,\"cat\":\"%s\",\"name\":", on,
                    category);
    pum_text_quote(w->text, name);
    add_microseconds(w, "ts", start);
    add_microseconds(w, "dur", pum_max(nanoseconds(w, span.end_ms) - start, 0));
    pum_text_printf(w->text, ",\"args\":{");
    w->track_end = (int)pum_max(w->track_end, on + 1);
}

static void end_event(const writer *w)
{
    pum_text_printf(w->text, "}},\n");
}

// A phase that has not happened is left out.
static void add_phase(writer *w, int on, const char *name, pum_period span)
{
    if (span.end_ms == 0)
        return;
    begin_event(w, on, "load", name, span);
    end_event(w);
}

static const char *kernel_name(const pum_plan *plan, const pum_ir *kernel)
{
    const pum_step_info *step;
    for (size_t i = 0; (step = pum_plan_get_step(plan, i)); i++)
        if (pum_plan_get_kernel(plan, i) == kernel)
            return step->kernel;
    return "kernel";
}

static void add_making(writer *w, const pum_plan *plan)
{
    const pum_plan_times *times = pum_plan_get_times(plan);
    add_phase(w, SESSION, "lower", times->lower);
    add_phase(w, SESSION, "weights", times->weights);
    add_phase(w, COMPILER, "compile", times->compile.span);
    add_phase(w, SESSION, "record", times->record);
    for (int i = 0; i < times->compile.build_count; i++) {
        const pum_gpu_build *build = &times->compile.builds[i];
        begin_event(w, COMPILER_THREADS + build->thread, "pipeline",
                    kernel_name(plan, build->kernel), build->span);
        end_event(w);
    }
}

static void add_steps(writer *w, const pum_plan *plan)
{
    static const char *const kinds[] = {
        [PUM_STEP_DISPATCH] = "dispatch",
        [PUM_STEP_COPY] = "copy",
        [PUM_STEP_CPU] = "cpu",
        [PUM_STEP_PLUGIN] = "plugin",
    };
    double run_start_ms = pum_plan_get_times(plan)->run_start_ms;
    const pum_step_info *step;
    for (size_t i = 0; (step = pum_plan_get_step(plan, i)); i++) {
        // The clocks of host and GPU drift, so a step is held back until the last has ended.
        double start_ms = fmax(run_start_ms + step->start_ms, w->step.end_ms);
        w->step = (pum_period){start_ms, start_ms + step->time_ms};
        begin_event(w, STEPS, kinds[step->kind], step->kernel, w->step);
        pum_text_printf(w->text,
                        "\"flops\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"nodes\":", step->flops,
                        step->bytes);
        pum_text_quote(w->text, step->nodes);
        end_event(w);
    }
}

static void name_tracks(const writer *w)
{
    static const char *const names[] = {
        [DEVICE] = "device", [MODEL] = "model",       [SESSION] = "session",
        [STEPS] = "steps",   [COMPILER] = "compiler",
    };
    for (int on = DEVICE; on < w->track_end; on++) {
        pum_text_printf(w->text,
                        "{\"ph\":\"M\",\"pid\":1,\"tid\":%d,\"name\":\"thread_name\",\"args\":{"
                        "\"name\":\"%s\"",
                        on, on < COMPILER_THREADS ? names[on] : "compiler thread");
        end_event(w);
    }
}

static void write_trace(pum_session *session)
{
    pum_period opening = session->device->opening, parsing = session->model->file->parsing;
    writer w = {&session->text, fmin(opening.start_ms, parsing.start_ms)};

    pum_text_printf(w.text, "{\"traceEvents\":[\n");
    add_phase(&w, DEVICE, "open", opening);
    add_phase(&w, MODEL, "parse", parsing);
    for (const pum_stage *stage = session->stages; stage; stage = stage->older) {
        add_phase(&w, SESSION, "import", stage->import);
        if (stage->made_plan)
            add_making(&w, stage->shared->plan);
    }
    if (session->options.profile && session->computed)
        for (const pum_stage *stage = session->first; stage; stage = stage->next)
            add_steps(&w, stage->shared->plan);

    name_tracks(&w);
    pum_text_printf(w.text,
                    "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":");
    pum_text_quote(w.text, session->device->info.name);
    pum_text_printf(w.text, "}}\n]}\n");
}

pum_status pum_session_get_trace(pum_session *session, pum_error *error, const char **out)
{
    PUM_REQUIRE(out, error);
    *out = NULL;
    PUM_TRY(pum_session_check_idle(session, error));
    pum_text_release(&session->text);
    write_trace(session);
    if (session->text.failed)
        return pum_out_of_memory(error);
    *out = session->text.data;
    return PUM_OK;
}
