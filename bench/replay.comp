#version 450
// Adds its index to each number, so that the sums tell how often it has run.
layout(local_size_x = 64) in;

layout(binding = 0) buffer Sums { uint sums[]; };

void main()
{
    sums[gl_GlobalInvocationID.x] += gl_GlobalInvocationID.x;
}
