#version 450
// After the network: darkens the corners.
layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0, rgba16f) uniform readonly image2D upscaled;
layout(binding = 1, rgba8) uniform writeonly image2D screen;

void main()
{
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(screen);
    vec2 away = (vec2(at) + 0.5) / vec2(size) - 0.5;
    if (all(lessThan(at, size)))
        imageStore(screen, at, vec4(imageLoad(upscaled, at).rgb * (1 - dot(away, away)), 1));
}
