#version 450
// Counts up, in place.
layout(local_size_x = 4) in;

layout(binding = 0) buffer Numbers { int numbers[]; };

void main()
{
    if (gl_GlobalInvocationID.x < numbers.length())
        numbers[gl_GlobalInvocationID.x] += 1;
}
