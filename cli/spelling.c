// A candidate is close if what was typed begins it, or if few edits turn one into the other.
#include "spelling.h"

#include <string.h>

enum {
    LONGEST_WORD = 63,
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

// An edit inserts, removes or replaces a letter, or exchanges two neighbours.
static size_t count_edits(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    uint8_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1];  // Between prefixes of those lengths.
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t count = i + j;
            if (i > 0 && j > 0)
                count = least(least(edits[i - 1][j], edits[i][j - 1]) + 1,
                              edits[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                count = least(count, edits[i - 2][j - 2] + 1U);
            edits[i][j] = (uint8_t)count;
        }
    }
    return edits[a_length][b_length];
}

void spelling_consider(spelling *guess, const char *candidate)
{
    size_t length = strlen(guess->typed);
    if (length > LONGEST_WORD || strlen(candidate) > LONGEST_WORD)
        return;
    size_t distance = count_edits(guess->typed, candidate);
    bool begins_it = length > 3 && strncmp(guess->typed, candidate, length) == 0;
    bool close = begins_it || distance <= (length + 1) / 4;
    if (close && (!guess->best || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}

label spelling_hint(const spelling *guess)
{
    label hint = {{0}};
    if (guess->best)
        snprintf(hint.text, sizeof hint.text, "; did you mean '%s'?", guess->best);
    return hint;
}
