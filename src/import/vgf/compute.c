// Compute segments, and the alias groups through which they share memory with graphs.
#include "import/vgf/model.h"

bool pum_vgf_check_aliases(vgf_loader *loader, const vgf_file *file)
{
    for (int i = 0; i < file->resource_count; i++)
        if (file->resources[i].memory != i)
            return pum_vgf_fail(loader, PUM_UNSUPPORTED, "Pumice lacks alias groups");
    return true;
}

pum_id pum_vgf_reinterpret(vgf_emitter *e, pum_id value, int from, int to)
{
    (void)value;
    return pum_build_fail(e->b, PUM_UNSUPPORTED, "resource %d is an alias of %d", to, from);
}

const struct vgf_shader *pum_vgf_open_shader(vgf_loader *loader, const vgf_file *file,
                                             const vgf_segment *segment)
{
    (void)file;
    (void)segment;
    pum_vgf_fail(loader, PUM_UNSUPPORTED, "Pumice lacks compute segments");
    return NULL;
}

void pum_vgf_emit_shader(vgf_emitter *e, const vgf_step *step)
{
    pum_build_fail(e->b, PUM_UNSUPPORTED, "Pumice lacks compute segments such as %s",
                   step->segment->name);
}
