#version 450
// Copies a picture through its sampler.
layout(local_size_x = 2, local_size_y = 2) in;

layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba32f) uniform writeonly image2D target;

void main()
{
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(target);
    if (all(lessThan(at, size)))
        imageStore(target, at, textureLod(source, (vec2(at) + 0.5) / vec2(size), 0));
}
