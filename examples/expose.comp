#version 450
// Before the network: mirrors the frame and changes its exposure.
layout(local_size_x = 8, local_size_y = 8) in;

layout(push_constant) uniform Constants { float exposure; };
layout(binding = 0) uniform sampler2D frame;
layout(binding = 1, rgba16f) uniform writeonly image2D exposed;

void main()
{
    ivec2 at = ivec2(gl_GlobalInvocationID.xy), size = imageSize(exposed);
    vec2 place = (vec2(at) + 0.5) / vec2(size);
    if (all(lessThan(at, size)))
        imageStore(exposed, at, exposure * textureLod(frame, vec2(1 - place.x, place.y), 0));
}
