// Words of four bytes. Packing what was only unpacked, or chosen among such, costs nothing.
#include "shader/code.h"

ir_val pum_ir_spell_dot(ir_val a, ir_val b)
{
    ir_val sum = ir_int(0);
    for (int bit = 0; bit < 32; bit += 8)
        sum = ir_mad(ir_byte(a, bit), ir_byte(b, bit), sum);
    return sum;
}

// The word whose bytes these are, if there is one.
static ir_val word_of_bytes(const ir_val *bytes)
{
    ir_val word = IR_NOTHING;
    for (int i = 0; i < 4; i++) {
        const ir_instruction *taken = pum_ir_match(bytes[i], IR_BYTE);
        if (!taken || !ir_identical(taken->operands[1], ir_int(8 * (int64_t)i)) ||
            (i > 0 && !ir_identical(taken->operands[0], word)))
            return IR_NOTHING;
        word = taken->operands[0];
    }
    return word;
}

// If one condition chooses all four, as padding and concatenation do, it can choose whole words.
static ir_val chosen_word(const ir_val *bytes)
{
    ir_val condition = IR_NOTHING, yes[4], no[4];
    for (int i = 0; i < 4; i++) {
        const ir_instruction *choice = pum_ir_match(bytes[i], IR_SELECT);
        if (!choice || (i > 0 && !ir_identical(choice->operands[0], condition)))
            return IR_NOTHING;
        condition = choice->operands[0];
        yes[i] = choice->operands[1];
        no[i] = choice->operands[2];
    }
    ir_val if_true = ir_pack_bytes(yes), if_false = ir_pack_bytes(no);
    return ir_select(condition, if_true, if_false);
}

ir_val ir_pack_bytes(const ir_val *bytes)
{
    ir_val word = word_of_bytes(bytes);
    if (word.type == IR_VOID)
        word = chosen_word(bytes);
    if (word.type != IR_VOID)
        return word;
    word = ir_int(0);
    for (int i = 0; i < 4; i++)
        word = ir_or(word, ir_shift_left(ir_and(bytes[i], 0xFF), 8 * i));
    return word;
}
