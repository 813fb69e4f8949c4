// A delegate is a part of a method that was exported for one of ExecuTorch's back ends, as a
// payload in that back end's own format. Its ops go into the same graph as the method's.
#pragma once

#include "import/executorch/op.h"
#include "import/flatbuffers.h"
#include "import/policy.h"

// Loading -----------------------------------------------------------------------------------------

// Failure is sticky here too: after the first, every call does nothing and gives zeros.
typedef struct et_loader {
    pum_arena *arena;  // The model's.
    pum_error *error;
    pum_status status;
    struct et_loading *loading;  // The container's own.
    pum_policy *policy;
} et_loader;

// Counts nodes against their limit. False after any failure.
bool pum_et_count_nodes(et_loader *loader, int count);

// Records a failure unless there is one already, and gives false. The container adds the names of
// the file and the delegate to the message.
bool pum_et_fail(et_loader *loader, pum_status status, const char *format, ...) PUM_PRINTF(3, 4);

// Zeroed room that lasts as long as the model. NULL after a failure, as when a file asks for far
// more than its size can account for.
void *pum_et_load_alloc(et_loader *loader, int64_t count, size_t size);
#define ET_NEW(loader, type, count) ((type *)pum_et_load_alloc(loader, count, sizeof(type)))

// A copy in such room; "" after a failure.
const char *pum_et_load_text(et_loader *loader, const char *text);

// Sizes as a valid shape. False after a failure.
bool pum_et_load_shape(et_loader *loader, pum_flat_vector sizes, pum_shape *out);

// Takes apart a payload with the header that Vulkan ("VH00") and XNNPACK ("XH00") share. One
// without a header is all FlatBuffer. False after a failure.
bool pum_et_split_payload(et_loader *loader, pum_bytes payload, const char *magic,
                          pum_bytes *flatbuffer, pum_bytes *data);

// Named data, from the program or its .ptd. False after a failure, such as a missing key.
bool pum_et_find_data(et_loader *loader, const char *key, pum_bytes *out);

// The op for a name as either format spells it: "aten::add.out", "aten.add.Tensor". An unknown one
// goes to pum_et_note_unknown(), and gives NULL.
const et_op *pum_et_find_op(et_loader *loader, const char *name);

// Loading goes on, and at its end fails with a list of all that were noted.
void pum_et_note_unknown(et_loader *loader, const char *name);

// Adds a tensor that a session keeps from run to run, and gives its index. `initial` is in `dtype`,
// at any address, or NULL for zeros.
int pum_et_declare_state(et_loader *loader, const char *name, pum_dtype dtype, pum_shape shape,
                         const void *initial, bool is_cache);

// Lets users read or feed an inner tensor, and gives what goes into its et_result's `name`. Declare
// them in the order in which they are computed. `node` is from pum_et_name_node().
int pum_et_declare_value(et_loader *loader, const char *node, const char *op, int result,
                         pum_dtype dtype, int rank);

// A name for a node that is unique in its method, such as "add_7" for "aten.add.Tensor".
const char *pum_et_name_node(et_loader *loader, const char *op);

// Emitting ----------------------------------------------------------------------------------------

// The tensor that is state `index`, as the writes so far have left it.
et_value pum_et_state(et_call *call, int index);

// Calls `op` as the node `node`, fills in the results' values, and on a failure says which node it
// was. `results` has room for at least one. A result that the op does not set, such as the indices
// of a pool that nothing reads, stays None. The op inherits `in_place` from `outer`.
void pum_et_invoke(et_call *outer, const et_op *op, const char *node, const et_value *args,
                   int arg_count, et_result *results, int result_count);

// For a node that does not go through pum_et_invoke(): gives `x` the name from
// pum_et_declare_value(). Go on with what comes back, which the user may have fed in its place.
pum_id pum_et_publish(et_call *call, int name, pum_id x);

typedef struct et_payload {
    const void *parsed;
    int input_count, output_count;
} et_payload;

typedef struct et_delegate {
    const char *id;  // "VulkanBackend"
    // Parses and checks a payload, once. Its bytes last as long as the model.
    void (*open)(et_loader *loader, pum_bytes bytes, et_payload *out);
    // The call has as many arguments and results as `open` said.
    void (*emit)(et_call *call, const void *parsed);
} et_delegate;

extern const et_delegate *const pum_et_delegates[];  // In ops.c. NULL comes last.
extern const et_delegate pum_et_vulkan, pum_et_xnnpack, pum_et_vgf;
