// A history that grows on the device from run to run, beside an input that is written in place.
#include "base/error.h"
#include "sweep.h"

#include <string.h>

enum { WIDTH = 8, RUNS = 3 };

static const char network[] = "7767517\n5 6\nInput a 0 1 data\nInput b 0 1 past\n"
                              "Concat join 2 1 past data joined 0=0\n"
                              "Split split 1 2 joined present copy\n"
                              "Reduction sum 1 1 copy out 0=0 1=0 -23303=1,0 5=1\n";

typedef struct objects {
    pum_device *device;
    pum_model *model;
    pum_session *session;
} objects;

// A failed run unbinds what is linked, so a repeat starts over.
static pum_status decode(pum_session *session, pum_error *error)
{
    static const float zeros[2 * WIDTH];
    PUM_TRY(pum_session_set_input(session, "past", &(pum_tensor){PUM_FLOAT32, 2, {2, WIDTH}, zeros},
                                  error));
    for (int run = 0; run < RUNS; run++) {
        void *place;
        PUM_TRY(pum_session_set_input(session, "data", &(pum_tensor){PUM_FLOAT32, 2, {1, WIDTH}},
                                      error));
        PUM_TRY(pum_session_map_input(session, "data", error, &place));
        for (int i = 0; i < WIDTH; i++)
            ((float *)place)[i] = (float)(run + i);
        PUM_TRY(pum_session_run(session, error));
    }
    return PUM_OK;
}

static bool stop_at_once(void *user, const pum_dumped_value *value)
{
    (void)user;
    (void)value;
    return false;
}

static void play(trial *t, objects *o)
{
    pum_error *error = &t->error;
    pum_session_options options = {sizeof options, PUM_PRECISION_FP32,
                                   .outputs = (const char *[]){"out", "present"}, 2};
    pum_model_options random = {sizeof random, .random_weights = true};
    pum_tensor sums;
    STEP(t, pum_device_open(&t->options, error, &o->device));
    STEP(t, pum_model_load_memory(network, strlen(network), NULL, 0, &random, error, &o->model));
    STEP(t, pum_session_create(o->device, o->model, &options, error, &o->session));
    STEP(t, pum_session_link(o->session, "present", "past", error));
    STEP(t, decode(o->session, error));
    STEP(t, pum_session_get_output(o->session, 0, error, &sums));
    require(((const float *)sums.data)[1] == 1 + 2 + 3, "the history is wrong");
    expect(&sums);
    STEP(t, pum_session_dump(o->session, stop_at_once, NULL, error));  // It fetches the history.
}

void use_links(trial *t)
{
    objects o = {0};
    play(t, &o);
    pum_session_release(o.session);
    pum_model_release(o.model);
    pum_device_release(o.device);
}
