// Random integer expressions are built twice: in the IR, and in plain C for a few threads. What the
// simplified instructions compute, by the rules of the GPU, must agree with C wherever the result
// is specified, and must stay within its range everywhere.
#include "kernels.h"

#include "base/numbers.h"

#include <stdlib.h>

enum {
    PROGRAMS = 2000,
    STEPS = 60,
    SAMPLES = 12,
    INPUTS = 4,
};

// One sample of a value in C.
typedef struct sample {
    int32_t value;
    bool overflowed;   // It wrapped, or comes from something that did.
    bool unspecified;  // It comes from a division that ir.h leaves open.
} sample;

typedef struct expression {
    ir_val value;
    ir_range range;
    sample samples[SAMPLES];
} expression;

typedef struct program {
    uint64_t seed;
    pum_ir *ir;
    int32_t inputs[SAMPLES][INPUTS];
    expression pool[INPUTS + STEPS];
    int count;
} program;

// From low to high, both included.
static int64_t draw(program *p, int64_t low, int64_t high)
{
    p->seed = p->seed * 6364136223846793005u + 1442695040888963407u;
    return low + (int64_t)((p->seed >> 24) % (uint64_t)(high - low + 1));
}

// The result before it wraps. Bools are 0 or 1.
static int64_t compute(int op, int64_t a, int64_t b, int64_t c)
{
    uint32_t ua = (uint32_t)a, ub = (uint32_t)b;
    switch (op) {
    case IR_ADD:
        return a + b;
    case IR_SUB:
        return a - b;
    case IR_MUL:
        return a * b;
    case IR_DIV:
        return ub ? ua / ub : 0;
    case IR_MOD:
        return ub ? ua % ub : 0;
    case IR_MIN:
        return a < b ? a : b;
    case IR_MAX:
        return a > b ? a : b;
    case IR_MIN_UNSIGNED:
        return ua < ub ? a : b;
    case IR_LESS:
        return a < b;
    case IR_LESS_EQUAL:
        return a <= b;
    case IR_EQUAL:
        return a == b;
    case IR_BELOW:
        return ua < ub;
    case IR_SHIFT_LEFT:
        return a * (INT64_C(1) << b);
    case IR_SHIFT_RIGHT:
        return a >> b;
    case IR_SHIFT_RIGHT_UNSIGNED:
        return ua >> b;
    case IR_AND:
        return a & b;
    case IR_OR:
        return a | b;
    case IR_NOT:
        return !a;
    case IR_NEG:
        return -a;
    case IR_ABS:
        return llabs(a);
    case IR_SELECT:
        return a ? b : c;
    default:
        fail_msg("operation %d is unexpected", op);
        return 0;
    }
}

// Runs straight-line code that loads from `inputs` and stores to `outputs`.
static void interpret(const pum_ir *ir, const int32_t *inputs, int32_t *outputs)
{
    int32_t *results = calloc((size_t)ir->code_count, sizeof *results);
    assert_non_null(results);
    for (int32_t id = 1; results && id < ir->code_count; id++) {
        const ir_record *record = &ir->code[id];
        int32_t v[IR_MAX_OPERANDS];
        for (int i = 0; i < IR_MAX_OPERANDS; i++)
            v[i] = record->constants >> i & 1 ? record->operands[i] : results[record->operands[i]];
        if (record->op == IR_LOAD)
            results[id] = inputs[v[1]];
        else if (record->op == IR_STORE)
            outputs[v[1]] = v[2];
        else
            results[id] = (int32_t)compute(record->op, v[0], v[1], v[2]);
    }
    free(results);
}

// Building ----------------------------------------------------------------------------------------

static expression constant(int64_t value)
{
    expression e = {.value = ir_int(value)};
    for (int s = 0; s < SAMPLES; s++)
        e.samples[s].value = (int32_t)value;
    return e;
}

// Operands that `fn` does not take are ignored.
static expression apply(ir_fn fn, expression a, expression b, expression c)
{
    int arity = fn == IR_SELECT ? 3 : fn == IR_NEG || fn == IR_ABS ? 1 : 2;
    expression e = {.value = arity == 1   ? pum_ir_unary(fn, a.value)
                             : arity == 2 ? pum_ir_binary(fn, a.value, b.value)
                                          : pum_ir_ternary(fn, a.value, b.value, c.value)};
    for (int s = 0; s < SAMPLES; s++) {
        sample operands[] = {a.samples[s], b.samples[s], c.samples[s]}, *result = &e.samples[s];
        int64_t exact = compute((int)fn, operands[0].value, operands[1].value, operands[2].value);
        *result = (sample){(int32_t)exact, .overflowed = exact != (int32_t)exact};
        for (int i = 0; i < arity; i++) {
            result->overflowed |= operands[i].overflowed;
            result->unspecified |= operands[i].unspecified;
        }
        if (fn == IR_DIV || fn == IR_MOD)
            result->unspecified |= operands[0].value < 0 || operands[0].overflowed;
    }
    return e;
}

static expression binary(ir_fn fn, expression a, expression b)
{
    return apply(fn, a, b, b);
}

static expression mad(expression a, int64_t scale, expression b)
{
    return binary(IR_ADD, binary(IR_MUL, a, constant(scale)), b);
}

// Mostly numbers with many common factors, as extents are.
static int64_t draw_size(program *p)
{
    static const int64_t sizes[] = {1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 8, 8, 12, 16, 24, 48, 56, 64};
    static const int64_t large[] = {1000, 65536, 100000, 1 << 30, INT32_MAX};
    return draw(p, 0, 19) ? sizes[draw(p, 0, PUM_COUNT_OF(sizes) - 1)]
                          : large[draw(p, 0, PUM_COUNT_OF(large) - 1)];
}

static expression draw_constant(program *p)
{
    if (draw(p, 0, 99) == 0)
        return constant(INT32_MIN);
    return constant(draw(p, 0, 1) ? draw(p, -30, 60) : draw_size(p) * (draw(p, 0, 4) ? 1 : -1));
}

// Favours the latest, so that expressions grow deep.
static expression draw_expression(program *p)
{
    return p->pool[draw(p, draw(p, 0, 1) ? 0 : pum_max(0, p->count - 4), p->count - 1)];
}

static expression draw_operand(program *p)
{
    return draw(p, 0, 1) ? draw_constant(p) : draw_expression(p);
}

// Takes x apart into three coordinates and joins some of them, with right or wrong strides.
static expression draw_reshape(program *p, expression x)
{
    int64_t a = draw_size(p), b = draw_size(p);
    expression low = binary(IR_MOD, x, constant(a)), upper = binary(IR_DIV, x, constant(a));
    if (draw(p, 0, 2) == 0)
        upper = binary(IR_ADD, upper, draw_operand(p));
    expression middle = binary(IR_MOD, upper, constant(b));
    expression high = binary(IR_DIV, upper, constant(b));
    upper = draw(p, 0, 1) ? middle : mad(high, draw(p, 0, 3) ? b : draw_size(p), middle);
    return mad(upper, draw(p, 0, 3) ? a : draw_size(p), low);
}

static expression draw_step(program *p)
{
    static const ir_fn plain[] = {IR_ADD, IR_ADD,          IR_SUB, IR_MUL, IR_MIN, IR_MAX,
                                  IR_AND, IR_MIN_UNSIGNED, IR_OR,  IR_NEG, IR_ABS};
    static const ir_fn comparisons[] = {IR_LESS, IR_LESS_EQUAL, IR_EQUAL, IR_BELOW};
    expression a = draw_expression(p), b = draw_operand(p);
    bool flip = draw(p, 0, 3) == 0, first = draw(p, 0, 1);
    switch (draw(p, 0, 11)) {
    case 0:
    case 1:
    case 2:
        return mad(a, draw_size(p), b);
    case 3:
    case 4:
    case 5:
        return binary(first ? IR_DIV : IR_MOD, a, constant(draw_size(p)));
    case 6:
        return draw_reshape(p, a);
    case 7: {
        expression condition = binary(comparisons[draw(p, 0, 3)], flip ? b : a, flip ? a : b);
        expression yes = draw_operand(p);
        return apply(IR_SELECT, condition, yes, draw_operand(p));
    }
    case 8:
        if (flip)
            return binary(first ? IR_DIV : IR_MOD, a, binary(IR_MAX, b, constant(1)));
        b = draw(p, 0, 1) ? constant(draw(p, 0, 31)) : binary(IR_AND, b, constant(7));
        return binary(first ? IR_SHIFT_LEFT : IR_SHIFT_RIGHT, a, b);
    default:
        return binary(plain[draw(p, 0, PUM_COUNT_OF(plain) - 1)], flip ? b : a, flip ? a : b);
    }
}

static void add_input(program *p, ir_array in)
{
    static const ir_range ranges[] = {
        {0, 1},   {0, 7},   {0, 7},  {0, 31},        {0, 999},       {0, 1 << 20},
        {-9, 40}, {24, 31}, {3, 50}, {29990, 30010}, {0, INT32_MAX}, {INT32_MIN, INT32_MAX}};
    ir_range range = ranges[draw(p, 0, PUM_COUNT_OF(ranges) - 1)];
    expression *e = &p->pool[p->count];
    e->value = ir_assume(ir_load(in, p->count), range.low, range.high);
    e->range = range;
    for (int s = 0; s < SAMPLES; s++) {
        int64_t choices[] = {range.low, range.high, 0, 0};
        choices[2] = draw(p, range.low, range.high);
        choices[3] = pum_clamp(draw(p, -3, 30), range.low, range.high);
        e->samples[s].value = p->inputs[s][p->count] = (int32_t)choices[draw(p, 0, 3)];
    }
    p->count++;
}

// Gives the number of results that were specified.
static int check_program(uint64_t seed)
{
    program p = {.seed = seed, .ir = start_kernel(1, 1)};
    ir_array in = ir_buffer(p.ir, IR_INT, false), out = ir_buffer(p.ir, IR_INT, true);
    while (p.count < INPUTS)
        add_input(&p, in);
    for (; p.count < INPUTS + STEPS; p.count++) {
        expression e = draw_step(&p);
        e.range = ir_range_of(e.value);
        ir_store(out, p.count, e.value);
        p.pool[p.count] = e;
    }
    finish_kernel(p.ir);

    int specified = 0;
    for (int s = 0; s < SAMPLES; s++) {
        int32_t got[INPUTS + STEPS] = {0};
        interpret(p.ir, p.inputs[s], got);
        for (int i = INPUTS; i < p.count; i++) {
            const expression *e = &p.pool[i];
            if (got[i] < e->range.low || got[i] > e->range.high)
                fail_msg("program %d, value %d: %d is out of range", (int)seed, i, got[i]);
            if (!e->samples[s].unspecified && got[i] != e->samples[s].value)
                fail_msg("program %d, value %d: %d is not %d", (int)seed, i, got[i],
                         e->samples[s].value);
            specified += !e->samples[s].unspecified;
        }
    }
    pum_ir_destroy(p.ir);
    return specified;
}

static void simplified_expressions_agree_with_c(void **state)
{
    (void)state;
    int64_t specified = 0;
    for (uint64_t seed = 0; seed < PROGRAMS; seed++)
        specified += check_program(seed);
    assert_true(specified > (int64_t)PROGRAMS * STEPS * SAMPLES / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simplified_expressions_agree_with_c),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
