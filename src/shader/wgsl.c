// The WGSL printer, which is also how people read kernels.
//
// Integers are u32. A name is a letter and a number: b for a binding, s for a shared array, r for a
// local, k for a loop's counter and v for any other value. A value that is used once, in its own
// block, is written where it is used.
#include "base/numbers.h"
#include "shader/code.h"
#include "shader/emit.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_NESTING = 4,  // Of operations within one statement.
};

// How loosely an expression binds. WGSL lets only these mix without parentheses, and bitwise and
// logical operators with none.
typedef enum looseness {
    TIGHT,
    PRODUCT,
    SUM,
    COMPARISON,
    UNMIXABLE,
} looseness;

// How each operation is written, by the type of its last operand. A sign and a digit stand for an
// operand: $ as it is, @ made tight, # as an i32, % as an array and ~ as a vector's component. $T
// is the result's type and $L its layout.
typedef struct form {
    looseness looseness;
    const char *usual, *on_floats, *on_bools;
} form;

static const form forms[IR_OP_COUNT] = {
    [IR_ADD] = {SUM, "$0 + $1"},
    [IR_SUB] = {SUM, "$0 - $1"},
    [IR_MUL] = {PRODUCT, "$0 * $1"},
    [IR_DIV] = {PRODUCT, "$0 / $1"},
    [IR_MOD] = {PRODUCT, "$0 % $1"},
    [IR_MIN] = {TIGHT, "u32(min(#0, #1))", "min($0, $1)"},
    [IR_MAX] = {TIGHT, "u32(max(#0, #1))", "max($0, $1)"},
    [IR_LESS] = {COMPARISON, "#0 < #1", "$0 < $1"},
    [IR_LESS_EQUAL] = {COMPARISON, "$0 <= $1"},
    [IR_EQUAL] = {COMPARISON, "$0 == $1"},
    [IR_BELOW] = {COMPARISON, "$0 < $1"},
    [IR_MIN_UNSIGNED] = {TIGHT, "min($0, $1)"},
    [IR_BYTE] = {TIGHT, "u32(extractBits(#0, $1, 8u))"},
    [IR_DOT_BYTES] = {TIGHT, "u32(dot4I8Packed($0, $1))"},
    [IR_MUL_HIGH] = {TIGHT, "mul_high(#0, #1)"},
    [IR_SHIFT_LEFT] = {UNMIXABLE, "@0 << @1"},
    [IR_SHIFT_RIGHT] = {TIGHT, "u32(i32($0) >> @1)"},
    [IR_SHIFT_RIGHT_UNSIGNED] = {UNMIXABLE, "@0 >> @1"},
    [IR_AND] = {UNMIXABLE, "@0 & @1", .on_bools = "@0 && @1"},
    [IR_OR] = {UNMIXABLE, "@0 | @1", .on_bools = "@0 || @1"},
    [IR_NOT] = {TIGHT, "!@0"},
    [IR_NEG] = {TIGHT, "-@0"},
    [IR_ABS] = {TIGHT, "u32(abs(#0))", "abs($0)"},
    [IR_FLOOR] = {TIGHT, "floor($0)"},
    [IR_CEIL] = {TIGHT, "ceil($0)"},
    [IR_TRUNC] = {TIGHT, "trunc($0)"},
    [IR_ROUND_EVEN] = {TIGHT, "round($0)"},
    [IR_SQRT] = {TIGHT, "sqrt($0)"},
    [IR_RSQRT] = {TIGHT, "inverseSqrt($0)"},
    [IR_EXP] = {TIGHT, "exp($0)"},
    [IR_LOG] = {TIGHT, "log($0)"},
    [IR_FMA] = {TIGHT, "fma($0, $1, $2)"},
    [IR_SELECT] = {TIGHT, "select($2, $1, $0)"},
    [IR_TO_FLOAT] = {TIGHT, "f32(#0)"},
    [IR_TO_INT] = {TIGHT, "u32(i32($0))"},
    [IR_AS_FLOAT] = {TIGHT, "bitcast<f32>($0)"},
    [IR_AS_INT] = {TIGHT, "bitcast<u32>($0)"},
    [IR_PACK_HALVES] = {TIGHT, "pack2x16float(vec2($0, $1))"},
    [IR_LOW_HALF] = {TIGHT, "unpack2x16float($0).x"},
    [IR_HIGH_HALF] = {TIGHT, "unpack2x16float($0).y"},
    [IR_VECTOR2] = {TIGHT, "vec2($0, $1)"},
    [IR_VECTOR4] = {TIGHT, "vec4($0, $1, $2, $3)"},
    [IR_WORD] = {TIGHT, "$0.~1"},
    [IR_GROUP_ID] = {TIGHT, "group.~0"},
    [IR_THREAD_ID] = {TIGHT, "thread"},
    [IR_SUBGROUP_ID] = {TIGHT, "subgroup"},
    [IR_LANE_ID] = {TIGHT, "lane"},
    [IR_MATRIX_ZERO] = {TIGHT, "$T()"},
    [IR_MATRIX_MAD] = {TIGHT, "subgroupMatrixMultiplyAccumulate($0, $1, $2)"},
    [IR_MATRIX_LOAD] = {TIGHT, "subgroupMatrixLoad<$T, $L>(&%0, $1, $2)"},
    [IR_MATRIX_STORE] = {TIGHT, "subgroupMatrixStore<$L>(&%0, $1, $3, $2);"},
    [IR_LOAD] = {TIGHT, "%0[$1]"},
    [IR_LOAD_WORD] = {TIGHT, "%0[$1][$2]"},
    [IR_STORE] = {TIGHT, "%0[$1] = $2;"},
    [IR_SHUFFLE_XOR] = {TIGHT, "subgroupShuffleXor($0, $1)"},
    [IR_BARRIER] = {TIGHT, "workgroupBarrier();"},
    [IR_LOCAL] = {TIGHT, "$0"},
    [IR_GET] = {TIGHT, "$0"},
    [IR_SET] = {TIGHT, "$0 = $1;"},
    [IR_BRANCH] = {TIGHT, "if $0 {"},
    [IR_END] = {TIGHT, "}"},
};

// In the order of their operations, from IR_GROUP_ID.
static const char *const parameters[] = {
    "@builtin(workgroup_id) group: vec3u",
    "@builtin(local_invocation_index) thread: u32",
    "@builtin(subgroup_id) subgroup: u32",
    "@builtin(subgroup_invocation_id) lane: u32",
};

static const char *const type_names[] = {
    [IR_INT] = "u32",       [IR_FLOAT] = "f32",      [IR_INT2] = "vec2u",      [IR_INT4] = "vec4u",
    [IR_MATRIX_A] = "Left", [IR_MATRIX_B] = "Right", [IR_MATRIX_SUM] = "Sums",
};

// Where an instruction's value is written.
typedef struct placement {
    int uses;
    int32_t user;       // One of them.
    int32_t statement;  // The instruction in whose line it stands.
    int nesting;        // Within that line; 0 if the line is its own.
    int32_t next_set;   // Of a local, while placing: the assignment that comes next, or 0.
    char letter;        // With `number`, its name.
    int number;
} placement;

typedef struct printer {
    const pum_ir *ir;
    pum_text *out;
    const ir_instruction *code;
    placement *places;
    bool needs_from_bits;
    int depth;
    int named[26];  // By letter.
} printer;

// Placement ---------------------------------------------------------------------------------------

// Whether it is no more than a name, which can be repeated anywhere.
static bool is_alias(const ir_instruction *instruction)
{
    return instruction->op == IR_WORD || instruction->op == IR_MATRIX_ZERO ||
           (instruction->op >= IR_GROUP_ID && instruction->op <= IR_LANE_ID);
}

static bool can_inline(const printer *p, int32_t id)
{
    const ir_instruction *instruction = &p->code[id];
    const placement *place = &p->places[id], *outer = &p->places[place->user];
    const ir_instruction *user = &p->code[place->user];
    if (place->uses != 1 || user->block != instruction->block || user->op == IR_LOOP ||
        is_alias(user))
        return false;
    if (instruction->op == IR_GET) {
        int32_t next_set = p->places[instruction->operands[0].id].next_set;
        return next_set == 0 || next_set >= outer->statement;
    }
    return instruction->op <= IR_LAST_PURE && outer->nesting < MAX_NESTING;
}

// Goes backwards, so that each user is placed before what it uses.
static void place_values(printer *p)
{
    for (int32_t id = p->ir->code_count - 1; id > 0; id--) {
        const ir_instruction *instruction = &p->code[id];
        placement *place = &p->places[id];
        place->statement = id;
        if (is_alias(instruction) || can_inline(p, id)) {
            place->statement = p->places[place->user].statement;
            place->nesting = p->places[place->user].nesting + 1;
        }
        if (instruction->op == IR_SET)
            p->places[instruction->operands[0].id].next_set = id;
        for (int i = 0; i < IR_MAX_OPERANDS; i++) {
            if (instruction->operands[i].ir) {
                p->places[instruction->operands[i].id].uses++;
                p->places[instruction->operands[i].id].user = id;
            }
        }
    }
}

// Expressions -------------------------------------------------------------------------------------

static void put(printer *p, const char *text)
{
    pum_text_printf(p->out, "%s", text);
}

// A constant expression must be finite, and the shortest decimal for the greatest float lies above
// it. A call of a declared function is no constant expression.
static void print_float(printer *p, ir_val constant)
{
    if (!(fabsf(constant.f) < FLT_MAX)) {
        pum_text_printf(p->out, "from_bits(0x%08xu)", (unsigned)constant.i);
        p->needs_from_bits = true;
        return;
    }
    char text[48];
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, (double)constant.f);
        if ((float)strtod(text, NULL) == constant.f)
            break;
    }
    // Whatever follows the first digits, up to more digits or an exponent, is the locale's point.
    int whole = (int)strspn(text, "-0123456789");
    const char *rest = text + whole + strcspn(text + whole, "0123456789e");
    pum_text_printf(p->out, "%.*s%s%s", whole, text, !*rest ? ".0" : *rest == 'e' ? "" : ".", rest);
}

static void print_constant(printer *p, ir_val constant)
{
    if (constant.type == IR_FLOAT)
        print_float(p, constant);
    else if (constant.type == IR_BOOL)
        put(p, constant.i ? "true" : "false");
    else if ((uint32_t)constant.i < 1u << 28)
        pum_text_printf(p->out, "%du", constant.i);
    else
        pum_text_printf(p->out, "0x%xu", (unsigned)constant.i);
}

static void print_array_name(printer *p, int index)
{
    const ir_array_info *array = &p->ir->arrays[index];
    int number = 0;
    for (int i = 0; i < index; i++)
        number += p->ir->arrays[i].shared == array->shared;
    pum_text_printf(p->out, "%c%d", array->shared ? 's' : 'b', number);
}

static void print_operation(printer *p, const ir_instruction *instruction);

// In parentheses if it binds more loosely than `allowed`.
static void print_value(printer *p, ir_val value, looseness allowed)
{
    if (ir_is_constant(value)) {
        print_constant(p, value);
        return;
    }
    const placement *place = &p->places[value.id];
    if (place->nesting == 0) {
        pum_text_printf(p->out, "%c%d", place->letter, place->number);
        return;
    }
    const ir_instruction *instruction = &p->code[value.id];
    bool wrap = forms[instruction->op].looseness > allowed;
    put(p, wrap ? "(" : "");
    print_operation(p, instruction);
    put(p, wrap ? ")" : "");
}

static void print_signed(printer *p, ir_val value)
{
    if (ir_is_constant(value)) {
        pum_text_printf(p->out, "%d", value.i);
        return;
    }
    put(p, "i32(");
    print_value(p, value, UNMIXABLE);
    put(p, ")");
}

// Sums and products associate to the left, and a call takes anything.
static looseness allowed_in(looseness outer, int operand)
{
    if (outer == TIGHT)
        return UNMIXABLE;
    return operand == 0 && outer <= SUM ? outer : outer - 1;
}

static void print_placeholder(printer *p, const ir_instruction *instruction, char sign, char which)
{
    if (which == 'T' || which == 'L') {
        bool by_columns = instruction->op == IR_MATRIX_LOAD && instruction->operands[3].i;
        const char *layout = by_columns ? "col_major" : "row_major";
        put(p, which == 'T' ? type_names[instruction->type] : layout);
        return;
    }
    ir_val operand = instruction->operands[which - '0'];
    switch (sign) {
    case '@':
        print_value(p, operand, TIGHT);
        break;
    case '#':
        print_signed(p, operand);
        break;
    case '%':
        print_array_name(p, operand.i);
        break;
    case '~':
        pum_text_printf(p->out, "%c", "xyzw"[operand.i]);
        break;
    default:
        print_value(p, operand, allowed_in(forms[instruction->op].looseness, which - '0'));
    }
}

static void print_operation(printer *p, const ir_instruction *instruction)
{
    const form *f = &forms[instruction->op];
    ir_type type = ir_operand_type(instruction);
    const char *text = type == IR_FLOAT ? f->on_floats : type == IR_BOOL ? f->on_bools : NULL;
    if (!text)
        text = f->usual;
    const char *plain = text;
    for (; *text; text++) {
        if (!strchr("$@#%~", text[0]) || text[1] == ' ')
            continue;
        pum_text_printf(p->out, "%.*s", (int)(text - plain), plain);
        print_placeholder(p, instruction, text[0], text[1]);
        plain = ++text + 1;
    }
    put(p, plain);
}

// Statements --------------------------------------------------------------------------------------

// Gives the instruction its name, and prints that after `keyword`.
static void declare(printer *p, int32_t id, const char *keyword, char letter)
{
    placement *place = &p->places[id];
    place->letter = letter;
    place->number = p->named[letter - 'a']++;
    pum_text_printf(p->out, "%s %c%d = ", keyword, letter, place->number);
}

static void print_loop(printer *p, int32_t id)
{
    ir_val count = p->code[id].operands[0];
    declare(p, id, "for (var", 'k');
    int k = p->places[id].number;
    if (ir_is_constant(count)) {
        pum_text_printf(p->out, "0u; k%d < %du", k, count.i);
    } else {
        pum_text_printf(p->out, "0u; i32(k%d) < ", k);
        print_signed(p, count);
    }
    pum_text_printf(p->out, "; k%d++) {", k);
}

static void print_statement(printer *p, int32_t id)
{
    const ir_instruction *instruction = &p->code[id];
    int op = instruction->op;
    p->depth -= op == IR_END;
    pum_text_printf(p->out, "%*s", 4 * p->depth, "");
    p->depth += op == IR_LOOP || op == IR_BRANCH;
    if (op == IR_LOOP) {
        print_loop(p, id);
    } else if (instruction->type == IR_VOID) {
        print_operation(p, instruction);
    } else {
        declare(p, id, op == IR_LOCAL ? "var" : "let", op == IR_LOCAL ? 'r' : 'v');
        print_operation(p, instruction);
        put(p, ";");
    }
    put(p, "\n");
}

// The module --------------------------------------------------------------------------------------

// WGSL cannot prove that all threads of a subgroup take the same path, which the IR requires.
static void print_directives(printer *p)
{
    if (p->ir->info.subgroups)
        put(p, "enable subgroups;\ndiagnostic(off, subgroup_uniformity);\n\n");
    if (!ir_uses_matrices(p->ir))
        return;
    int m = p->ir->caps.matrix.m, n = p->ir->caps.matrix.n, k = ir_matrix_depth(p->ir);
    const char *factor = p->ir->byte_matrices ? "i8" : "f16";
    const char *sum = p->ir->byte_matrices ? "i32" : "f32";
    put(p, "enable f16, chromium_experimental_subgroup_matrix;\n"
           "diagnostic(off, chromium.subgroup_matrix_uniformity);\n\n");
    pum_text_printf(p->out, "alias Left = subgroup_matrix_left<%s, %d, %d>;\n", factor, k, m);
    pum_text_printf(p->out, "alias Right = subgroup_matrix_right<%s, %d, %d>;\n", factor, n, k);
    pum_text_printf(p->out, "alias Sums = subgroup_matrix_result<%s, %d, %d>;\n\n", sum, n, m);
}

static void print_array(printer *p, int index)
{
    const ir_array_info *array = &p->ir->arrays[index];
    if (array->shared) {
        put(p, "var<workgroup> ");
    } else {
        pum_text_printf(p->out, "@group(0) @binding(%d) var<storage, %s> ", array->binding,
                        array->writable ? "read_write" : "read");
    }
    print_array_name(p, index);
    pum_text_printf(p->out, ": array<%s", type_names[array->element]);
    if (array->shared)
        pum_text_printf(p->out, ", %d", array->count);
    put(p, ">;\n");
}

static void print_main(printer *p)
{
    const pum_ir *ir = p->ir;
    pum_text_printf(p->out, "\n@compute @workgroup_size(%d)\nfn main(", ir->info.threads);
    const char *separator = "";
    for (size_t i = 0; i < PUM_COUNT_OF(parameters); i++) {
        if (ir->uses[IR_GROUP_ID + i]) {
            pum_text_printf(p->out, "%s%s", separator, parameters[i]);
            separator = ",\n        ";
        }
    }
    put(p, ") {\n");
    for (int32_t id = 1; id < ir->code_count; id++) {
        if (p->places[id].nesting == 0)
            print_statement(p, id);
    }
    put(p, "}\n");
}

static void print_module(printer *p)
{
    place_values(p);
    print_directives(p);
    for (int i = 0; i < p->ir->array_count; i++)
        print_array(p, i);
    print_main(p);
    if (p->needs_from_bits)
        put(p, "\nfn from_bits(bits: u32) -> f32 {\n    return bitcast<f32>(bits);\n}\n");
    if (p->ir->uses[IR_MUL_HIGH])
        put(p, "\nfn mul_high(a: i32, b: i32) -> u32 {\n"
               "    let low = i32((u32(a & 65535) * u32(b & 65535)) >> 16);\n"
               "    let left = (a >> 16) * (b & 65535) + low;\n"
               "    let right = (a & 65535) * (b >> 16) + (left & 65535);\n"
               "    return u32((a >> 16) * (b >> 16) + (left >> 16) + (right >> 16));\n}\n");
}

pum_status pum_ir_print_wgsl(const pum_ir *ir, pum_error *error, pum_text *out)
{
    PUM_TRY(pum_ir_check_finished(ir, error));
    pum_arena scratch = {0};
    printer p = {ir, out, pum_ir_unpack(ir, &scratch), .depth = 1};
    p.places = PUM_NEW(&scratch, placement, ir->code_count);
    bool has_room = p.code && p.places;
    if (has_room)
        print_module(&p);
    pum_arena_release(&scratch);
    return has_room && !out->failed ? PUM_OK : pum_out_of_memory(error);
}
