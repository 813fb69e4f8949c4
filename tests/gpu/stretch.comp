#version 450
// Samples a picture at twice its width, and scales and shifts it. The sets leave a gap.
layout(local_size_x = 4, local_size_y = 2) in;

layout(set = 0, binding = 3) uniform sampler2D source;
layout(set = 2, binding = 0, rgba32f) uniform writeonly image2D target;
layout(set = 2, binding = 1) uniform Shift { vec4 shift; };
layout(push_constant) uniform Constants { float scale; };

void main()
{
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    vec4 texel = textureLod(source, (vec2(at) + 0.5) / vec2(imageSize(target)), 0);
    imageStore(target, at, texel * scale + shift);
}
