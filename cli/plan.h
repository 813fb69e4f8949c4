// A prepared session's plan, as `bench` and `inspect` show it. `times` holds each step's
// milliseconds, or is NULL if the steps were not timed.
#pragma once

#include "engine.h"
#include "json.h"
#include "table.h"

// Adds the device, the precision and the plan's totals, to a table of two columns or to an object.
void plan_add_rows(table *rows, const engine *state, const pum_plan_info *plan);
void plan_add_json(cJSON *object, const engine *state, const pum_plan_info *plan);

void plan_print_steps(pum_session *session, const double *times);
void plan_add_steps_json(cJSON *object, pum_session *session, const double *times);

// Where each node of the file runs, and why.
void plan_print_nodes(const pum_session *session);
void plan_add_nodes_json(cJSON *object, const pum_session *session);
