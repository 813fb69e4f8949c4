#version 450
// Needs optional features, and a version that has LocalSizeId.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 1) in;

layout(binding = 0) buffer Wide { int64_t wide; };
layout(binding = 1) readonly buffer Narrow { int8_t narrow[]; };

void main()
{
    wide = (wide << 20) + subgroupAdd(int(narrow[2]));
}
