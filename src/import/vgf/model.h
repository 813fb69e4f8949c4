// A VGF file is a list of segments, each a graph of TOSA ops or a shader, that read and write
// resources. All of them go into one graph: a resource is whatever value was last written to it.
#pragma once

#include "import/source.h"
#include "import/vgf/file.h"

typedef struct vgf_step {
    const vgf_segment *segment;
    const struct tosa_graph *graph;  // One of these two.
    const struct vgf_shader *shader;
    int first_value;  // Of the results of its ops.
} vgf_step;

typedef struct vgf_model {
    vgf_file file;
    const vgf_step *steps;  // One for each segment.
    // The inputs, the results of all TOSA ops, and the outputs.
    const pum_value_info *values;
    int value_count, first_output;
} vgf_model;

// open.c. The bytes must outlast the model. NULL after a failure.
const vgf_model *pum_vgf_load(vgf_loader *loader, pum_bytes bytes);

// emit.c ------------------------------------------------------------------------------------------

// A resource's elements are a value of the graph: dense, in the carrier of its type, and of its
// shape. The exception is int64, whose two words make a further axis of int32.

// What the memory of a resource, or of an alias group, holds.
typedef struct vgf_content {
    int resource;  // Through which it was last written, or VGF_NONE.
    pum_id value;  // PUM_NONE if it stems from an input that is missing.
} vgf_content;

typedef struct vgf_emitter {
    pum_builder *b;
    const vgf_model *model;
    pum_arena scratch;
    vgf_content *contents;  // By a resource's `memory`.
    pum_id *named;          // For each of the model's values: what is fed, and then what it is.
} vgf_emitter;

// False after a failure. Either way, release `scratch` in the end.
bool pum_vgf_start_emitting(pum_builder *b, const vgf_model *model, vgf_emitter *out);

// Goes from what is fed in `named` through all segments, and fills in the rest of it. What depends
// on an input that is missing stays PUM_NONE.
void pum_vgf_emit_segments(vgf_emitter *e);

// Whether a resource is a constant, or something has written its memory.
bool pum_vgf_is_written(const vgf_emitter *e, int resource);

// Whether what was written there stems from an input that is missing.
bool pum_vgf_is_missing(const vgf_emitter *e, int resource);

// Reading fails if nothing has been written, and gives PUM_NONE for what is missing.
pum_id pum_vgf_read(vgf_emitter *e, int resource);
void pum_vgf_write(vgf_emitter *e, int resource, pum_id value);

// The elements of a constant, which `data` holds as `dtype` at any address.
pum_id pum_vgf_borrow(pum_builder *b, pum_dtype dtype, pum_shape shape, const void *data);

// To the carrier of `to`. Where the two types disagree on the sign, the bits stay as they are.
pum_id pum_vgf_convert(pum_builder *b, pum_id x, pum_dtype from, pum_dtype to);

// The type and shape in which a resource or a tensor reaches the caller.
void pum_vgf_describe(pum_dtype dtype, const pum_shape *shape, pum_value_info *out);
pum_shape pum_vgf_declared_shape(const pum_value_info *info);

void pum_vgf_emit(const pum_source *source, const pum_request *request, pum_builder *b);

// compute*.c --------------------------------------------------------------------------------------

// Checks that the resources of each alias group can share their memory. False after a failure.
bool pum_vgf_check_aliases(vgf_loader *loader, const vgf_file *file);

// The elements of resource `to`, if its memory holds `value`, which are those of `from`.
pum_id pum_vgf_reinterpret(vgf_emitter *e, pum_id value, int from, int to);

// NULL after a failure, whose message gains the segment's name.
const struct vgf_shader *pum_vgf_open_shader(vgf_loader *loader, const vgf_file *file,
                                             const vgf_segment *segment);

// Reads and writes the segment's resources.
void pum_vgf_emit_shader(vgf_emitter *e, const vgf_step *step);
