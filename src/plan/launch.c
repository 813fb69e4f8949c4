// The pipelines, images and samplers of the shaders that others wrote, and their commands. A copy
// between a value's memory and an image stands in for their being the same memory, which Vulkan
// offers only for images of a layout that is slow to sample.

#include "plan/internal.h"

static pum_status list_ports(pum_plan *plan, pum_launch *launch, pum_error *error)
{
    const pum_node *node = launch->node;
    const pum_spv_kernel *kernel = node->attrs.shader.kernel;
    if (!(launch->ports = PUM_NEW(&plan->arena, pum_port, kernel->binding_count)))
        return pum_out_of_memory(error);
    launch->port_count = kernel->binding_count;
    for (int i = 0; i < launch->port_count; i++) {
        const pum_shader_operand *operand = &node->attrs.shader.operands[i];
        launch->ports[i] = (pum_port){
            launch,
            &kernel->bindings[i],
            operand,
            operand->input < 0 ? PUM_NONE : node->inputs[operand->input],
            operand->output < 0 ? PUM_NONE : node->output + operand->output,
        };
    }
    return PUM_OK;
}

pum_status pum_plan_list_launches(pum_plan *plan, pum_error *error)
{
    const pum_graph *graph = &plan->program.graph;
    int count = 0;
    for (int n = 0; plan->engine->gpu && n < graph->node_count; n++)
        count += graph->nodes[n].op == PUM_OP_SHADER;
    if (!(plan->launches = PUM_NEW(&plan->arena, pum_launch, count)))
        return pum_out_of_memory(error);
    for (const pum_node *node = graph->nodes; plan->launch_count < count; node++) {
        if (node->op != PUM_OP_SHADER)
            continue;
        pum_launch *launch = &plan->launches[plan->launch_count++];
        launch->node = node;
        PUM_TRY(list_ports(plan, launch, error));
    }
    return PUM_OK;
}

bool pum_ports_have_like_images(const pum_port *a, const pum_port *b)
{
    const pum_image_options *x = &a->operand->image, *y = &b->operand->image;
    return x->format == y->format && x->width == y->width && x->height == y->height &&
           x->depth == y->depth;
}

// Objects -----------------------------------------------------------------------------------------

// Uniforms have a buffer of their own, since a device may want more alignment of them than values
// have.
static pum_status equip_port(pum_plan *plan, pum_port *port, pum_error *error)
{
    pum_gpu *gpu = plan->engine->gpu;
    const pum_shader_operand *operand = port->operand;
    pum_spv_kind kind = port->binding->kind;
    if (kind == PUM_SPV_SAMPLER || kind == PUM_SPV_COMBINED_IMAGE)
        PUM_TRY(gpu->api->create_sampler(gpu, &operand->sampler, error, &port->sampler));
    if (kind == PUM_SPV_UNIFORM_BUFFER) {
        PUM_TRY(gpu->api->create_buffer(gpu, PUM_MEMORY_DEVICE, operand->bytes, error,
                                        &port->uniforms));
        plan->info.activation_bytes += (uint64_t)port->uniforms->allocated;
    } else if (pum_port_is_image(port) && !port->lender) {
        PUM_TRY(gpu->api->create_image(gpu, &operand->image, error, &port->image));
        plan->info.activation_bytes += (uint64_t)port->image->memory.allocated;
    }
    return PUM_OK;
}

static pum_status equip_launch(pum_plan *plan, pum_launch *launch, pum_error *error)
{
    pum_gpu *gpu = plan->engine->gpu;
    const pum_shader_attrs *attrs = &launch->node->attrs.shader;
    if (!gpu->api->create_shader)
        return pum_fail(
            error, PUM_UNSUPPORTED,
            "it is a shader in SPIR-V, which this device cannot run; choose a Vulkan device");
    for (int i = 0; i < launch->port_count; i++)
        PUM_TRY(equip_port(plan, &launch->ports[i], error));
    return gpu->api->create_shader(gpu, attrs->module, attrs->kernel, plan->options.blobs, error,
                                   &launch->shader);
}

static pum_status blame(const pum_launch *launch, pum_status status, pum_error *error)
{
    if (status != PUM_OK)
        pum_error_prefix(error, "%s: ", launch->node->name);
    return status;
}

pum_status pum_plan_equip_launches(pum_plan *plan, pum_error *error)
{
    for (pum_launch *launch = plan->launches; launch < plan->launches + plan->launch_count;
         launch++)
        PUM_TRY(blame(launch, equip_launch(plan, launch, error), error));
    return PUM_OK;
}

void pum_plan_destroy_launches(pum_plan *plan)
{
    pum_gpu *gpu = plan->engine->gpu;
    for (int i = 0; gpu->api->create_shader && i < plan->launch_count; i++) {
        const pum_launch *launch = &plan->launches[i];
        gpu->api->destroy_shader(gpu, launch->shader);
        for (int p = 0; p < launch->port_count; p++) {
            gpu->api->destroy_image(gpu, launch->ports[p].image);
            gpu->api->destroy_sampler(gpu, launch->ports[p].sampler);
            gpu->api->destroy_buffer(gpu, launch->ports[p].uniforms);
        }
    }
}

// Commands ----------------------------------------------------------------------------------------

static pum_gpu_range range_of(const pum_plan *plan, const pum_port *port, pum_id value)
{
    pum_gpu_range range = plan->residences[value].device;
    range.size = port->operand->bytes;
    return range;
}

static pum_gpu_argument argument_of(const pum_plan *plan, const pum_port *port)
{
    pum_gpu_argument argument = {
        .image = port->lender ? port->lender->image : port->image,
        .sampler = port->sampler,
    };
    if (port->uniforms)
        argument.range = (pum_gpu_range){port->uniforms, 0, port->operand->bytes};
    else if (port->binding->kind == PUM_SPV_STORAGE_BUFFER)
        argument.range =
            range_of(plan, port, port->output == PUM_NONE ? port->input : port->output);
    return argument;
}

static bool make_copy(pum_plan *plan, const pum_task *task, pum_gpu_command *out)
{
    const pum_port *port = task->port;
    if (!port->image) {
        pum_gpu_range ends[] = {range_of(plan, port, task->value), argument_of(plan, port).range};
        *out = (pum_gpu_command){PUM_GPU_COPY, pum_arena_copy(&plan->arena, ends, 2, sizeof *ends)};
        return out->ranges;
    }
    const pum_image_options *size = &port->image->options;
    pum_gpu_texels image = {port->image}, memory = {.range = plan->residences[task->value].device};
    pum_gpu_image_copy copy = {task->upload ? memory : image,
                               task->upload ? image : memory,
                               {size->width, size->height, size->depth ? size->depth : 1}};
    *out = (pum_gpu_command){PUM_GPU_IMAGE_COPY,
                             .image_copy = pum_arena_copy(&plan->arena, &copy, 1, sizeof copy)};
    return out->image_copy;
}

static bool make_launch(pum_plan *plan, const pum_launch *launch, pum_gpu_command *out)
{
    const uint32_t *groups = launch->node->attrs.shader.groups;
    pum_gpu_argument *arguments = PUM_NEW(&plan->arena, pum_gpu_argument, launch->port_count);
    for (int i = 0; arguments && i < launch->port_count; i++)
        arguments[i] = argument_of(plan, &launch->ports[i]);
    pum_gpu_launch made = {launch->shader, arguments, NULL, {groups[0], groups[1], groups[2]}};
    *out = (pum_gpu_command){PUM_GPU_LAUNCH,
                             .launch = pum_arena_copy(&plan->arena, &made, 1, sizeof made)};
    return arguments && out->launch;
}

pum_status pum_plan_launch_command(pum_plan *plan, const pum_task *task, pum_error *error,
                                   pum_gpu_command *out)
{
    pum_gpu *gpu = plan->engine->gpu;
    if (!(task->port ? make_copy(plan, task, out) : make_launch(plan, task->launch, out)))
        return pum_out_of_memory(error);
    if (!task->port) {
        plan->info.pipelines++;
        plan->info.pipelines_compiled += task->launch->shader->compiled;
    }
    return blame(task->launch, gpu->api->check(gpu, out, error), error);
}
