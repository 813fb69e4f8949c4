#version 450
// target = source * scale + offset + bias, where the last two are set by specialising.
layout(local_size_x = 4, local_size_x_id = 0) in;
layout(constant_id = 1) const float offset = 0.5;
layout(constant_id = 2) const bool biased = false;

layout(push_constant) uniform Constants { float scale; ivec2 bias; };
layout(binding = 0) readonly buffer Source { float data[]; } source;
layout(binding = 1) writeonly buffer Target { float data[]; } target;
layout(binding = 2) buffer Spare { float spare[]; };

void main()
{
    uint i = gl_GlobalInvocationID.x;
    if (i < target.data.length())
        target.data[i] = source.data[i] * scale + offset + (biased ? bias.x - bias.y : 0);
}
