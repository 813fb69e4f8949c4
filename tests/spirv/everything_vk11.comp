#version 450
// One of each kind of binding and constant.
layout(local_size_x_id = 0, local_size_y = 2) in;
layout(constant_id = 1) const int ROWS = 3;
layout(constant_id = 2) const float GAIN = 0.5;
layout(constant_id = 3) const bool FLIP = false;

struct Point { vec3 place; uint weight; };

layout(set = 0, binding = 0) buffer Source { float values[]; } source;
layout(set = 0, binding = 1) buffer Target { uint count; Point points[]; };
layout(set = 0, binding = 2) uniform Settings { mat3 turn; float scales[ROWS]; } settings;
layout(set = 1, binding = 0) uniform sampler2D picture;
layout(set = 1, binding = 1, rgba8) uniform image2D canvas;
layout(set = 1, binding = 2) uniform itexture3D volume;
layout(set = 1, binding = 3) uniform sampler nearest;
layout(set = 2, binding = 0) buffer Words { uint words[]; } as_words;
layout(set = 2, binding = 0) buffer Quads { vec4 quads[]; } as_quads;
layout(set = 0, binding = 7) buffer Idle { float idle[]; } unused;
layout(push_constant) uniform Pushed { int n; vec4 colour; float pair[2]; } pushed;

shared vec3 tile[gl_WorkGroupSize.x * ROWS];
shared float total;

vec4 look(sampler2D where, vec2 at)
{
    return textureLod(where, at, 0);
}

void main()
{
    uint i = gl_GlobalInvocationID.x;
    total = 0;
    for (int row = 0; row < ROWS; row++) {
        if (i >= source.values.length())
            break;
        tile[i * ROWS + row] = settings.turn * vec3(source.values[i] * settings.scales[row]);
    }
    barrier();
    switch (pushed.n) {
    case 0:
        points[atomicAdd(count, 1)].place = tile[i] * GAIN + total;
    case 1:
        as_quads.quads[i] = vec4(as_words.words[i]);
        break;
    default:
        return;
    }
    vec4 colour = FLIP && i > 2 ? pushed.colour : look(picture, vec2(i, pushed.pair[1]));
    colour += textureLod(isampler3D(volume, nearest), colour.xyz, 0);
    imageStore(canvas, ivec2(i, imageSize(canvas).y - 1), max(colour, 0));
}
