// The inside of the loader. load.c opens a file and keeps the accounts, and data.c finds the bytes
// of tensors and payloads. slots.c parses a method's values and method.c its instructions, flow.c
// works out what its tensors share, and state.c lists those that last. lookup.c finds ops,
// describe.c names values, and bundle.c reads test cases.
#pragma once

#include "import/executorch/model.h"
#include "import/format.h"
#include "import/names.h"

// A .pte or a .ptd: a FlatBuffer, then segments, some of which have keys.
typedef struct et_file {
    const char *name;
    pum_flat flat;
    pum_flat_table root;
    pum_bytes area;  // Of the segments.
    pum_flat_vector segments, entries;
    pum_names keys;  // Indices in `entries`.
} et_file;

#define ET_MAX_DATA_FILES 2

typedef struct et_loading {
    pum_source *source;
    const pum_source_file *model, *weights;
    const pum_model_options *options;
    pum_arena scratch;
    int64_t budget;  // Bytes that may still be allocated.

    et_file file, data_files[ET_MAX_DATA_FILES];
    int data_file_count;
    bool sought_data_files;

    et_program *program;
    pum_names shared_states;
    pum_names rows;  // Of all tables of ops: indices in `ops`.
    const et_op **ops;
    pum_names unknown;
    pum_error unknown_list;

    // Of the method that is being parsed.
    pum_value_info *values;
    int value_count, node_count;
    bool in_control_flow;  // Its values may be computed never, or many times, and get no names.
} et_loading;

// load.c ------------------------------------------------------------------------------------------

// Gives `memory`, and fails if that is NULL.
void *pum_et_check_memory(et_loader *loader, void *memory);
void pum_et_put_name(et_loader *loader, pum_names *names, const char *name, int index);

// Fails with "the file is damaged: " and these words, unless `condition` holds. False after any
// failure.
#define pum_et_expect(loader, condition, ...)                                                      \
    ((condition) ? (loader)->status == PUM_OK : (pum_et_damaged(loader, __VA_ARGS__), false))
void pum_et_damaged(et_loader *loader, const char *format, ...) PUM_PRINTF(2, 3);

// Where the fields of a tensor lie in a table.
typedef struct et_tensor_fields {
    int dtype, sizes, order;
} et_tensor_fields;

// A tensor without storage. False after a failure.
bool pum_et_load_tensor(et_loader *loader, pum_flat_table table, et_tensor_fields fields,
                        et_value *out);

static inline int64_t et_tensor_bytes(const et_value *tensor)
{
    return pum_shape_count(&tensor->shape) * (int64_t)pum_dtype_size(tensor->dtype);
}

// data.c ------------------------------------------------------------------------------------------

void pum_et_open_files(et_loader *loader, pum_bytes program);

// Each gives all from where the data starts to where it may end. False after a failure.
bool pum_et_find_constant(et_loader *loader, int64_t index, pum_bytes *out);
bool pum_et_find_initial(et_loader *loader, uint64_t segment, int64_t index, pum_bytes *out);
bool pum_et_find_payload(et_loader *loader, pum_flat_table reference, pum_bytes *out);

// slots.c -----------------------------------------------------------------------------------------

void pum_et_parse_slots(et_loader *loader, pum_flat_vector values, et_method *method);

// These check indices of slots. One that is out of range is a failure, and gives 0. In a list that
// is `optional`, -1 stands for None.
int pum_et_check_slot(et_loader *loader, const et_method *method, int64_t index);
int *pum_et_parse_slot_list(et_loader *loader, const et_method *method, pum_flat_vector indices,
                            bool optional);

// state.c -----------------------------------------------------------------------------------------

// Whether other methods may have the same buffer.
bool pum_et_is_shared(const et_slot *slot);

// The state that a slot's buffer is, which is declared unless another method shares it. ET_NOWHERE
// after a failure.
int pum_et_find_state(et_loader *loader, const et_slot *slot);

// The others --------------------------------------------------------------------------------------

void pum_et_parse_method(et_loader *loader, pum_flat_table plan, pum_source *out);

// Fills in the slots from `last_read` and `place` on, and declares the method's state.
void pum_et_follow_storage(et_loader *loader, et_method *method);

// These add to the values of the method, in this order; see also pum_et_declare_value().
void pum_et_describe_inputs(et_loader *loader, const et_method *method, pum_source *out);
void pum_et_describe_results(et_loader *loader, const et_method *method,
                             et_instruction *instruction);
void pum_et_describe_outputs(et_loader *loader, const et_method *method, pum_source *out);

// An op that calls the application's.
const et_op *pum_et_wrap_custom(et_loader *loader, const char *name, const pum_custom_op *custom);

// Gives each method the cases of its suite.
void pum_et_parse_suites(et_loader *loader, pum_flat_vector suites, pum_source *methods,
                         int method_count);
