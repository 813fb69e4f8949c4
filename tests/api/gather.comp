#version 450
// One of every other kind of binding, across sets.
layout(local_size_x = 1) in;

layout(set = 0, binding = 0) uniform Settings { vec3 place; int weight; };
layout(set = 0, binding = 1) uniform texture3D volume;
layout(set = 0, binding = 2) uniform sampler blend;
layout(set = 1, binding = 0) readonly buffer Part { float value; } parts[2];
layout(set = 3, binding = 7) writeonly buffer Result { float result; };

void main()
{
    float texel = textureLod(sampler3D(volume, blend), place, 0).r;
    result = texel * weight + parts[0].value - parts[1].value;
}
