// Your own shaders, buffers and images, and models between them, with no trip through the host.
//
// A pum_shader is a compute shader in SPIR-V, whose parameters are set by name. One call runs it:
//
//     pum_argument arguments[] = {
//         {"a", {PUM_FLOAT32, .data = &a}},        // A push constant.
//         {"x", {PUM_FLOAT32, 1, {count}, x}},     // Storage buffers, filled from the host.
//         {"y", {PUM_FLOAT32, 1, {count}, y}},
//     };
//     pum_dispatch dispatch = {sizeof dispatch, arguments, 3};
//     pum_shader_run(shader, &dispatch, &error);
//
// A pum_list holds dispatches, models, copies and casts. It is recorded once and submitted often.
// Its commands take effect as if they ran in order, and so do the lists of one device.
//
// The conventions are those of pumice.h, and besides:
//
// Device    A list needs a GPU, and all other objects a Vulkan one, or creating is PUM_UNSUPPORTED.
// Lifetime  An object keeps its device alive, and a list all that its commands name, so objects may
//           be released in any order and at any time. Only host memory is borrowed.
// Threads   A list may be used by one thread at a time, and all other objects by several.

#ifndef PUMICE_COMPUTE_H
#define PUMICE_COMPUTE_H

#include "pumice.h"

#ifdef __cplusplus
extern "C" {
#endif

// Buffers -----------------------------------------------------------------------------------------

typedef struct pum_buffer pum_buffer;

typedef enum pum_buffer_kind {
    PUM_BUFFER_DEVICE = 0,    // The fastest for the device. The host reaches it by copies.
    PUM_BUFFER_UPLOAD = 1,    // Mapped, for the host to write. Reading it may be very slow.
    PUM_BUFFER_READBACK = 2,  // Mapped, for the host to read and write.
} pum_buffer_kind;

typedef struct pum_buffer_options {
    size_t size;
    uint64_t bytes;
    pum_buffer_kind kind;
} pum_buffer_options;

// Its content is undefined at first. Each buffer is an allocation of the driver's, of which there
// may be as few as 4096, so put small arrays at offsets in one.
PUM_API pum_status pum_buffer_create(pum_device *device, const pum_buffer_options *options,
                                     pum_error *error, pum_buffer **out);
PUM_API void pum_buffer_release(pum_buffer *buffer);

PUM_API uint64_t pum_buffer_get_bytes(const pum_buffer *buffer);

// The memory of a mapped buffer, or else NULL. A list sees what was written before it was
// submitted, and what it writes can be read once it has finished. Leave it alone in between.
PUM_API void *pum_buffer_get_data(const pum_buffer *buffer);

// These work on any buffer, after the lists that have been submitted, and wait for the device.
PUM_API pum_status pum_buffer_write(pum_buffer *buffer, uint64_t offset, const void *data,
                                    size_t bytes, pum_error *error);
PUM_API pum_status pum_buffer_read(pum_buffer *buffer, uint64_t offset, void *data, size_t bytes,
                                   pum_error *error);

// Images and samplers -----------------------------------------------------------------------------

typedef struct pum_image pum_image;
typedef struct pum_sampler pum_sampler;

// The numbers are VkFormat's.
typedef enum pum_texel_format {
    PUM_TEXEL_OPAQUE = 0,  // Of a YCbCr image (vulkan.h), which can only be sampled.
    PUM_TEXEL_R8_UNORM = 9,
    PUM_TEXEL_R8_SNORM = 10,
    PUM_TEXEL_R8_UINT = 13,
    PUM_TEXEL_R8_SINT = 14,
    PUM_TEXEL_RG8_UNORM = 16,
    PUM_TEXEL_RG8_SNORM = 17,
    PUM_TEXEL_RG8_UINT = 20,
    PUM_TEXEL_RG8_SINT = 21,
    PUM_TEXEL_RGBA8_UNORM = 37,
    PUM_TEXEL_RGBA8_SNORM = 38,
    PUM_TEXEL_RGBA8_UINT = 41,
    PUM_TEXEL_RGBA8_SINT = 42,
    PUM_TEXEL_RGBA8_SRGB = 43,
    PUM_TEXEL_BGRA8_UNORM = 44,
    PUM_TEXEL_BGRA8_SRGB = 50,
    PUM_TEXEL_RGB10A2_UNORM = 64,
    PUM_TEXEL_R16_UNORM = 70,
    PUM_TEXEL_R16_SNORM = 71,
    PUM_TEXEL_R16_UINT = 74,
    PUM_TEXEL_R16_SINT = 75,
    PUM_TEXEL_R16_FLOAT = 76,
    PUM_TEXEL_RG16_UNORM = 77,
    PUM_TEXEL_RG16_SNORM = 78,
    PUM_TEXEL_RG16_UINT = 81,
    PUM_TEXEL_RG16_SINT = 82,
    PUM_TEXEL_RG16_FLOAT = 83,
    PUM_TEXEL_RGBA16_UNORM = 91,
    PUM_TEXEL_RGBA16_SNORM = 92,
    PUM_TEXEL_RGBA16_UINT = 95,
    PUM_TEXEL_RGBA16_SINT = 96,
    PUM_TEXEL_RGBA16_FLOAT = 97,
    PUM_TEXEL_R32_UINT = 98,
    PUM_TEXEL_R32_SINT = 99,
    PUM_TEXEL_R32_FLOAT = 100,
    PUM_TEXEL_RG32_UINT = 101,
    PUM_TEXEL_RG32_SINT = 102,
    PUM_TEXEL_RG32_FLOAT = 103,
    PUM_TEXEL_RGBA32_UINT = 107,
    PUM_TEXEL_RGBA32_SINT = 108,
    PUM_TEXEL_RGBA32_FLOAT = 109,
    PUM_TEXEL_RG11B10_FLOAT = 122,
} pum_texel_format;

typedef struct pum_image_options {
    size_t size;
    pum_texel_format format;
    uint32_t width, height;
    uint32_t depth;  // 0 for a two-dimensional image.
} pum_image_options;

// An image of one level and one layer, whose content is undefined at first. It can be sampled,
// stored to and copied as far as the device can do that with its format. Waits for the device.
PUM_API pum_status pum_image_create(pum_device *device, const pum_image_options *options,
                                    pum_error *error, pum_image **out);
PUM_API void pum_image_release(pum_image *image);

// Its format and extent, which last as long as the image.
PUM_API const pum_image_options *pum_image_get_options(const pum_image *image);

// The numbers of these three are those of VkFilter, VkSamplerAddressMode and VkBorderColor.
typedef enum pum_sampler_filter {
    PUM_SAMPLER_NEAREST = 0,
    PUM_SAMPLER_LINEAR = 1,
} pum_sampler_filter;

typedef enum pum_sampler_wrap {
    PUM_SAMPLER_REPEAT = 0,
    PUM_SAMPLER_MIRROR = 1,
    PUM_SAMPLER_CLAMP = 2,
    PUM_SAMPLER_BORDER = 3,
} pum_sampler_wrap;

typedef enum pum_sampler_border {
    PUM_SAMPLER_TRANSPARENT = 0,
    PUM_SAMPLER_TRANSPARENT_INT = 1,  // These are for images of integers.
    PUM_SAMPLER_BLACK = 2,
    PUM_SAMPLER_BLACK_INT = 3,
    PUM_SAMPLER_WHITE = 4,
    PUM_SAMPLER_WHITE_INT = 5,
} pum_sampler_border;

typedef struct pum_sampler_options {
    size_t size;
    pum_sampler_filter magnify, minify;
    pum_sampler_wrap wrap[3];  // Along u, v and w, which go from 0 to 1.
    pum_sampler_border border;
} pum_sampler_options;

PUM_API pum_status pum_sampler_create(pum_device *device, const pum_sampler_options *options,
                                      pum_error *error, pum_sampler **out);
PUM_API void pum_sampler_release(pum_sampler *sampler);

// Arrays and arguments ----------------------------------------------------------------------------

// A dense, row-major array, and the one place where it lies. It owns nothing.
//
// Host     A list reads `data` anew each time it is submitted. If it writes the array, the result
//          arrives when waiting or polling finds the list finished. The memory must last until
//          then.
// Buffer   A shader's buffers begin at an `offset` that suits the device; multiples of 256 suit
//          all. Everywhere else any offset will do.
// Image    Shaders and copies take the image as it is, and ignore the type and the shape. Models
//          and casts see it as an array of that type, and of the shape [C, H, W] or else [H, W, C],
//          after any leading ones. Channels are in the order RGBA. Those beyond C are dropped, or
//          written as 0, and alpha as 1. To a float, UNORM and SRGB texels go from 0 to 1, with no
//          change of gamma, and SNORM ones from -1 to 1; to an integer they are their stored codes.
//          In a cast, an image of rank 0 takes the shape of the other end.
typedef struct pum_array {
    pum_dtype dtype;
    int rank;
    int64_t shape[PUM_MAX_RANK];
    void *data;
    pum_buffer *buffer;
    uint64_t offset;  // In bytes.
    pum_image *image;
} pum_array;

typedef struct pum_argument {
    const char *name;
    pum_array array;
    pum_sampler *sampler;  // For a shader's sampler, alone or combined with an image.
} pum_argument;

// Shaders -----------------------------------------------------------------------------------------

typedef struct pum_shader pum_shader;

typedef struct pum_shader_options {
    size_t size;
    const char *entry;  // The default is the only compute entry point, or else "main".
    // Specialisation constants, as scalars on the host. One without a name is "id:3".
    const pum_argument *constants;
    size_t constant_count;
} pum_shader_options;

// Checks and compiles `code`, of which it keeps nothing. Malformed SPIR-V, and a workgroup without
// threads, are PUM_BAD_MODEL; a capability or a size that the device lacks is PUM_UNSUPPORTED.
PUM_API pum_status pum_shader_create(pum_device *device, const void *code, size_t bytes,
                                     const pum_shader_options *options, pum_error *error,
                                     pum_shader **out);
// The same from a file.
PUM_API pum_status pum_shader_load(pum_device *device, const char *path,
                                   const pum_shader_options *options, pum_error *error,
                                   pum_shader **out);
PUM_API void pum_shader_release(pum_shader *shader);

typedef enum pum_parameter_kind {
    PUM_PARAMETER_STORAGE_BUFFER = 0,
    PUM_PARAMETER_UNIFORM_BUFFER = 1,
    PUM_PARAMETER_STORAGE_IMAGE = 2,
    PUM_PARAMETER_SAMPLED_IMAGE = 3,   // GLSL's texture2D.
    PUM_PARAMETER_COMBINED_IMAGE = 4,  // sampler2D, which takes an image and a sampler.
    PUM_PARAMETER_SAMPLER = 5,
    PUM_PARAMETER_PUSH_CONSTANT = 6,
    PUM_PARAMETER_SPECIALIZATION = 7,
} pum_parameter_kind;

typedef struct pum_parameter_info {
    const char *name;
    pum_parameter_kind kind;
    pum_dtype dtype;  // Of its scalars; PUM_UINT8 if they differ.
    // It takes `bytes` and then, unless `stride` is 0, any number of items of that size.
    uint64_t bytes, stride;
    uint32_t set, binding;
    uint32_t count;  // More than 1 for an array of bindings.
    bool reads, writes;
} pum_parameter_info;

typedef struct pum_shader_info {
    const char *entry;
    uint32_t workgroup[3];
    uint64_t shared_bytes;
    size_t parameter_count;
} pum_shader_info;

// What these return lasts as long as the shader. An index out of range gives NULL.
PUM_API const pum_shader_info *pum_shader_get_info(const pum_shader *shader);
PUM_API const pum_parameter_info *pum_shader_get_parameter(const pum_shader *shader, size_t index);

typedef struct pum_dispatch {
    size_t size;
    // One for each binding that the entry point uses, and for each push constant.
    //
    // A binding goes by the name of its variable, of its block or of that block's only member, or
    // by its set and number, as "0:1". An array of bindings takes that many arguments of its name,
    // in order. A push constant goes by its name or by its offset, as "push:16"; it lies on the
    // host, and is read only once, when the dispatch is added.
    //
    // An array must have the type of the parameter's scalars, or be PUM_UINT8 for raw bytes.
    const pum_argument *arguments;
    size_t argument_count;

    // The grid, as threads or as workgroups; zeros beside other numbers stand for 1. Threads are
    // rounded up to whole workgroups, so the shader must check its index.
    uint32_t threads[3];
    uint32_t groups[3];
    // If both are all zeros, there is a thread for each texel or item of the argument with this
    // name, or by default of the first binding that is written. x runs along an array's last axis,
    // y along the one before, and the last axis on which the workgroup is wider than 1 takes all
    // the array's axes that remain.
    const char *grid_from;
} pum_dispatch;

// Runs a list of this one dispatch, and waits for it.
PUM_API pum_status pum_shader_run(pum_shader *shader, const pum_dispatch *dispatch,
                                  pum_error *error);

// Models ------------------------------------------------------------------------------------------

typedef struct pum_model_call {
    size_t size;
    // Values of the model by name, inner ones included. Inputs have a type and a shape. An output
    // of rank 0 takes both from the model, and only needs a place with room for it; any other is
    // cast to its type.
    //
    // An input that decides a shape or a branch, or a position in a cache, must lie on the host.
    // Submitting checks that it still holds what the list was made for.
    const pum_argument *inputs, *outputs;
    size_t input_count, output_count;
    pum_precision precision;
    // A session of the same device, file and precision, whose state the model is to use. By default
    // each call has state of its own. The two must not run at the same time.
    pum_session *share_state;
} pum_model_call;

// Gives each of the call's outputs in `out`, as an array without a place, and compiles nothing. Of
// the arguments, only names, and the types and shapes of inputs, need to be set.
PUM_API pum_status pum_model_infer_outputs(pum_model *model, const pum_model_call *call,
                                           pum_error *error, pum_array *out);

// Lists -------------------------------------------------------------------------------------------

typedef struct pum_list pum_list;

typedef struct pum_list_options {
    size_t size;
    bool timed;  // See pum_list_get_time().
} pum_list_options;

PUM_API pum_status pum_list_create(pum_device *device, const pum_list_options *options,
                                   pum_error *error, pum_list **out);
// Waits for it if it is running, and then delivers nothing to host arrays.
PUM_API void pum_list_release(pum_list *list);

// Each of the next four checks one command and adds it, or fails and leaves the list as it was.
// An argument that is missing, or of the wrong kind, type or size, is PUM_BAD_INPUT. Commands can
// be added whenever the list is not running.

PUM_API pum_status pum_list_add_dispatch(pum_list *list, pum_shader *shader,
                                         const pum_dispatch *dispatch, pum_error *error);

// Compiles the model for these shapes. It shares weights and pipelines with all others on the
// device, and has its own activations. One with work for the CPU is PUM_UNSUPPORTED.
PUM_API pum_status pum_list_add_model(pum_list *list, pum_model *model, const pum_model_call *call,
                                      pum_error *error);

// Part of an image, in texels.
typedef struct pum_region {
    size_t size;
    uint32_t from[3], to[3];  // Where it begins in the ends that are images.
    uint32_t extent[3];       // A zero reaches as far as the first of those images does.
    uint64_t row_bytes;       // From row to row in an end that is no image. The default is no gap.
} pum_region;

// Copies bytes as they are: an upload, a download, or a copy between buffers and images. Two arrays
// have the same type and number of elements, and two images texels of the same size. `region` is
// for images; NULL means all.
PUM_API pum_status pum_list_add_copy(pum_list *list, const pum_array *from, const pum_array *to,
                                     const pum_region *region, pum_error *error);

// Converts each element to the type of `to`, which has as many. A float becomes an integer by
// dropping its fraction, and a texel by rounding; both saturate, and NaN gives 0. Integers wrap.
// Those of 64 bits count with their low 32, and float64 is PUM_UNSUPPORTED.
PUM_API pum_status pum_list_add_cast(pum_list *list, const pum_array *from, const pum_array *to,
                                     pum_error *error);

// Records the commands. Submitting does this too; call it to take the cost early. From then on,
// running the list allocates nothing.
PUM_API pum_status pum_list_prepare(pum_list *list, pum_error *error);

// Hands the list to the device, and returns. That is one submission, unless its models might
// outlast the system's watchdog. Then poll until the status is not PUM_PENDING, or wait; after that
// it can be submitted again. PUM_OVERFLOW is a model's.
PUM_API pum_status pum_list_submit(pum_list *list, pum_error *error);
PUM_API pum_status pum_list_poll(pum_list *list, pum_error *error);
PUM_API pum_status pum_list_wait(pum_list *list, pum_error *error);

// Submits and waits.
PUM_API pum_status pum_list_run(pum_list *list, pum_error *error);

// The milliseconds that the device took in the last run of a timed list, from the end of the
// command before `first` to the end of `count` commands. They count from 0, as they were added.
// Commands that do not depend on each other may overlap. Without timestamps: PUM_UNSUPPORTED.
PUM_API pum_status pum_list_get_time(pum_list *list, size_t first, size_t count, pum_error *error,
                                     double *out);

#ifdef __cplusplus
}
#endif

#endif
