#version 450
// A broad sample of instructions, to be damaged.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
layout(local_size_x = 8, local_size_y_id = 0) in;

layout(buffer_reference) buffer Link;
layout(buffer_reference) buffer Link { Link next; float weight; };
struct Pair { vec2 a; int b[2]; };
layout(binding = 0) buffer Data { Link head; Pair pair; layout(row_major) mat3x2 m; f16vec4 h[]; } data;
layout(binding = 1, r32ui) uniform uimage2D counts;
layout(binding = 2) uniform sampler2DArray layers;

float walk(Link link, inout int steps)
{
    float sum = 0;
    do {
        if (link.weight < 0 || isnan(link.weight))
            continue;
        sum += link.weight;
        link = link.next;
    } while (--steps > 0);
    return sum;
}

void main()
{
    uvec3 id = gl_GlobalInvocationID;
    int steps = int(id.x % 3);
    Pair pair = data.pair;
    mat2 square = inverse(data.m * transpose(data.m)) * 2 + outerProduct(pair.a, pair.a);
    vec2 v = square * pair.a + pair.a * square + determinant(square);
    uint carry, word = uaddCarry(packHalf2x16(v), id.y << 2, carry);
    vec4 texel = textureGather(layers, vec3(v, 1), 2) + texelFetchOffset(layers, ivec3(id), 0, ivec2(1));
    texel += textureGrad(layers, texel.wzx, v, v) * dot(v, v) + unpackUnorm4x8(word);
    texel[pair.b[1]] = subgroupInclusiveAdd(length(texel)) + subgroupShuffleXor(v.x, 1);
    if (any(lessThan(texel, vec4(walk(data.head, steps)))))
        imageAtomicAdd(counts, ivec2(id), subgroupBallotBitCount(subgroupBallot(carry > 0)));
    memoryBarrierBuffer();
    data.h[int64_t(id.z) * steps > 1 ? 0 : 1] = f16vec4(mix(texel, floor(texel), bvec4(word)));
}
