#version 450
// Each thread that lies within `cells` notes its own index and the grid's size there.
layout(local_size_x = 2, local_size_y = 1, local_size_y_id = 0) in;

layout(binding = 0) buffer Cells { uvec4 cells[]; };
layout(binding = 1) readonly buffer Other { uint header[4]; uint other[]; };

void main()
{
    uvec3 at = gl_GlobalInvocationID, size = gl_NumWorkGroups * gl_WorkGroupSize;
    uint i = (at.z * size.y + at.y) * size.x + at.x;
    if (i < cells.length())
        cells[i] = uvec4(gl_NumWorkGroups, header[0] + i);
}
