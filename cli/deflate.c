// A block (RFC 1951) is read eight bytes at a time, once to count and once to write. Words of zeros
// in a row become a zero and a copy from one byte back; all other bytes take a Huffman code.
//
// Encoding is what keeps a fast GPU waiting, and libraries spend their time searching for repeats
// that a photograph lacks. On the filtered rows of one that Real-ESRGAN had doubled to 1536x1152,
// this took 32 ms for 2,336 kB. At their level 1, libdeflate 1.14 took 86 ms for 2,580 kB, and zlib
// 190 ms for 2,730 kB. libdeflate would also need all rows at once.
#include "deflate.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    WORD = 8,
    LONGEST_RUN = 32,   // In words. A copy ends at 258 bytes.
    LONGEST_CODE = 14,  // So that four, and seven bits from before, fit in 64.
    END_OF_BLOCK = 256,
    SYMBOLS = 285,
    HEADER_ROOM = 256,
};

typedef struct code {
    uint32_t bits;  // The first is the lowest.
    uint32_t length;
} code;

// How a run of zeros is copied: a symbol, and bits that tell apart the lengths that share it.
typedef struct copy {
    unsigned symbol;
    code extra;
} copy;

static copy copy_for_run(size_t words)
{
    unsigned rest = (unsigned)words * WORD - 1 - 3, extra = 0;  // The shortest copy is 3.
    while (rest >> extra >= 8)
        extra++;
    return (copy){END_OF_BLOCK + 1 + 4 * extra + (rest >> extra), {rest % (1U << extra), extra}};
}

// The number of words of zeros at `at`.
static inline size_t run_at(const uint8_t *at, const uint8_t *end)
{
    size_t words = 0;
    for (; words < LONGEST_RUN && end - at >= WORD; words++, at += WORD) {
        uint64_t word;
        memcpy(&word, at, WORD);
        if (word)
            break;
    }
    return words;
}

static void count_symbols(bytes block, uint32_t *counts)
{
    // Several tables, so that equal neighbours do not wait for one another's sums.
    uint32_t tables[4][256] = {0};
    const uint8_t *at = block.data, *end = at + block.size;
    while (end - at >= WORD) {
        size_t run = run_at(at, end);
        if (run) {
            counts[0]++;
            counts[copy_for_run(run).symbol]++;
            at += run * WORD;
            continue;
        }
        for (int half = 0; half < 2; half++, at += 4) {
            tables[0][at[0]]++;
            tables[1][at[1]]++;
            tables[2][at[2]]++;
            tables[3][at[3]]++;
        }
    }
    while (at < end)
        counts[*at++]++;
    for (size_t i = 0; i < 256; i++)
        counts[i] += tables[0][i] + tables[1][i] + tables[2][i] + tables[3][i];
    counts[END_OF_BLOCK] = 1;
}

// The code ----------------------------------------------------------------------------------------

typedef struct node {
    uint32_t count;
    uint16_t symbol, parent;
} node;

static int compare_nodes(const void *a, const void *b)
{
    const node *x = a, *y = b;
    return x->count == y->count ? x->symbol - y->symbol : x->count < y->count ? -1 : 1;
}

// Huffman's tree, with no count below `least`. Joined nodes arise in order of their counts, so the
// next lightest is the first leaf or the first joined node left. Returns the longest length.
static uint32_t find_lengths(const uint32_t *counts, uint32_t least, code *codes)
{
    node nodes[2 * SYMBOLS];
    size_t leaves = 0;
    for (size_t i = 0; i < SYMBOLS; i++)
        if (counts[i])
            nodes[leaves++] = (node){counts[i] < least ? least : counts[i], (uint16_t)i};
    qsort(nodes, leaves, sizeof *nodes, compare_nodes);

    size_t total = leaves;
    for (size_t leaf = 0, joined = leaves; total + 1 < 2 * leaves; total++) {
        nodes[total] = (node){0};
        for (int side = 0; side < 2; side++) {
            bool take_leaf =
                leaf < leaves && (joined == total || nodes[leaf].count <= nodes[joined].count);
            node *child = &nodes[take_leaf ? leaf++ : joined++];
            child->parent = (uint16_t)total;
            nodes[total].count += child->count;
        }
    }
    uint32_t longest = 0;
    for (size_t leaf = 0; leaf < leaves; leaf++) {
        uint32_t length = 0;
        for (size_t i = leaf; i + 1 < total; i = nodes[i].parent)
            length++;
        codes[nodes[leaf].symbol].length = length;
        longest = length > longest ? length : longest;
    }
    return longest;
}

static code reversed(uint32_t number, uint32_t length)
{
    code result = {0, length};
    for (uint32_t i = 0; i < length; i++)
        result.bits = result.bits << 1 | (number >> i & 1);
    return result;
}

static void choose_codes(bytes block, code *codes)
{
    uint32_t counts[SYMBOLS] = {0};
    count_symbols(block, counts);
    uint32_t least = (uint32_t)(block.size >> LONGEST_CODE) + 1;
    while (find_lengths(counts, least, codes) > LONGEST_CODE)
        least *= 2;

    // The format numbers the codes by length, then by symbol.
    for (uint32_t length = 1, next = 0; length <= LONGEST_CODE; length++, next *= 2)
        for (size_t i = 0; i < SYMBOLS; i++)
            if (codes[i].length == length)
                codes[i] = reversed(next++, length);
}

// Writing -----------------------------------------------------------------------------------------

typedef struct writer {
    uint8_t *at;
    uint64_t bits;
    unsigned count;
} writer;

static inline void add(writer *out, code next)
{
    out->bits |= (uint64_t)next.bits << out->count;
    out->count += next.length;
}

// Stores a whole word, and keeps the bytes of it that are full.
static inline void flush(writer *out)
{
    memcpy(out->at, &out->bits, WORD);
    out->at += out->count / 8;
    out->bits >>= out->count / 8 * 8;
    out->count %= 8;
}

static inline void put(writer *out, code next)
{
    add(out, next);
    flush(out);
}

static writer put_header(writer out, const code *codes, bool last)
{
    put(&out, (code){last, 1});
    put(&out, (code){2, 2});  // The block has a code of its own.
    put(&out, (code){SYMBOLS - 257, 5});
    put(&out, (code){2 - 1, 5});  // There are two distances, as a complete code needs.
    // Lengths have a code too, of 19 symbols. The first three stand for repeats, which are unused,
    // and the others take four bits each.
    put(&out, (code){19 - 4, 4});
    for (int i = 0; i < 19; i++)
        put(&out, (code){i < 3 ? 0 : 4, 3});
    for (size_t i = 0; i < SYMBOLS + 2; i++)
        put(&out, reversed(i < SYMBOLS ? codes[i].length : 1, 4));
    return out;
}

static writer put_symbols(writer out, const code *codes, bytes block)
{
    const uint8_t *at = block.data, *end = at + block.size;
    while (end - at >= WORD) {
        size_t run = run_at(at, end);
        if (run) {
            copy zeros = copy_for_run(run);
            add(&out, codes[0]);
            add(&out, codes[zeros.symbol]);
            add(&out, zeros.extra);
            put(&out, (code){0, 1});  // From one byte back.
            at += run * WORD;
            continue;
        }
        for (int half = 0; half < 2; half++, at += 4) {
            add(&out, codes[at[0]]);
            add(&out, codes[at[1]]);
            add(&out, codes[at[2]]);
            put(&out, codes[at[3]]);
        }
    }
    while (at < end)
        put(&out, codes[*at++]);
    put(&out, codes[END_OF_BLOCK]);
    return out;
}

size_t deflate_room(size_t size)
{
    return HEADER_ROOM + (size / 8 + 1) * LONGEST_CODE;
}

size_t deflate_block(deflater *state, bytes block, bool last, uint8_t *out)
{
    writer bits = {out, state->bits, state->bit_count};
    if (!state->started)
        put(&bits, (code){0x0178, 16});  // zlib's header (RFC 1950).
    uLong checksum = adler32(state->started ? state->checksum : 1, block.data, (uInt)block.size);

    code codes[SYMBOLS] = {0};
    choose_codes(block, codes);
    bits = put_symbols(put_header(bits, codes, last), codes, block);
    if (last) {
        put(&bits, (code){0, (8 - bits.count) % 8});
        for (int shift = 24; shift >= 0; shift -= 8)
            put(&bits, (code){checksum >> shift & 0xff, 8});
    }
    *state = (deflater){true, (uint32_t)checksum, bits.bits, bits.count};
    return (size_t)(bits.at - out);
}
