// How the types of an instruction that computes must relate, where its form cannot say it.
#include "spirv/typed.h"

#include <spirv/unified1/GLSL.std.450.h>

// Whether two types have the same parts, whatever their decorations. `fuel` bounds the work.
static bool are_alike(const typed *t, uint32_t first, uint32_t second, int *fuel)
{
    const pum_spv_op *a = definition(t, first), *b = definition(t, second);
    if (a == b)
        return true;
    if (--*fuel < 0 || a->code != b->code || a->count != b->count)
        return false;
    if (a->code == SpvOpTypeArray)
        return definition(t, a->operands[1])->value == definition(t, b->operands[1])->value &&
               are_alike(t, a->operands[0], b->operands[0], fuel);
    for (int i = 0; i < a->count && a->code == SpvOpTypeStruct; i++)
        if (!are_alike(t, a->operands[i], b->operands[i], fuel))
            return false;
    return a->code == SpvOpTypeStruct;
}

// A matrix, or a vector as one column. Zeros for anything else.
typedef struct grid {
    uint32_t scalar;
    int rows, columns;
} grid;

static grid grid_of(const typed *t, uint32_t type)
{
    const pum_spv_op *op = definition(t, type);
    bool is_matrix = op->code == SpvOpTypeMatrix;
    pum_spv_number column = pum_spv_number_of(t->module, is_matrix ? op->operands[0] : type);
    return column.count > 1
               ? (grid){column.scalar, column.count, is_matrix ? (int)op->operands[1] : 1}
               : (grid){0};
}

static grid turned(grid g)
{
    return (grid){g.scalar, g.columns, g.rows};
}

static bool is_product(grid c, grid a, grid b)
{
    return c.scalar && a.scalar == c.scalar && b.scalar == c.scalar && a.columns == b.rows &&
           c.rows == a.rows && c.columns == b.columns;
}

static bool fits_matrices(const typed *t)
{
    grid c = grid_of(t, t->op->type), a = grid_of(t, t->types[0]), b = grid_of(t, t->types[1]);
    switch (t->op->code) {
    case SpvOpTranspose:
        return a.columns > 1 && a.scalar == c.scalar && a.rows == c.columns && a.columns == c.rows;
    case SpvOpMatrixTimesScalar:
        return t->result.count == PUM_SPV_TILE ? t->types[1] == t->result.scalar
                                               : c.columns > 1 && t->types[1] == c.scalar;
    case SpvOpVectorTimesMatrix:
        return is_product(turned(c), turned(a), b);
    case SpvOpOuterProduct:
        return is_product(c, a, turned(b));
    case SpvOpMatrixTimesMatrix:
        return b.columns > 1 && is_product(c, a, b);
    default:
        return is_product(c, a, b);
    }
}

// For a result that is a struct of two members, the first of which is like the first operand.
static bool fits_pair(const typed *t, bool second_too)
{
    const pum_spv_op *pair = definition(t, t->op->type);
    if (pair->code != SpvOpTypeStruct || pair->count != 2 || pair->operands[0] != t->types[0])
        return false;
    pum_spv_number second = pum_spv_number_of(t->module, pair->operands[1]);
    return second_too ? pair->operands[1] == t->types[0]
                      : second.kind == SpvOpTypeInt && second.count == t->in[0].count;
}

static bool fits_bitcast(const typed *t)
{
    bool to_pointer = pum_spv_pointee(t->module, t->op->type);
    bool from_pointer = pum_spv_pointee(t->module, t->types[0]);
    if (to_pointer || from_pointer)
        return (to_pointer ? storage_of(t, t->op->type) == SpvStorageClassPhysicalStorageBuffer
                           : t->result.bits * t->result.count == 64) &&
               (from_pointer ? storage_of(t, t->types[0]) == SpvStorageClassPhysicalStorageBuffer
                             : t->in[0].bits * t->in[0].count == 64);
    return t->result.bits >= 8 && t->in[0].bits >= 8 &&
           t->result.bits * t->result.count == t->in[0].bits * t->in[0].count;
}

static bool is_words(pum_spv_number number, int count)
{
    return number.count == count && number.bits == 32;
}

bool pum_spv_fits_glsl(const typed *t, uint32_t number)
{
    grid square = grid_of(t, t->types[0]);
    switch (number) {
    case GLSLstd450Determinant:
    case GLSLstd450MatrixInverse:
        return square.rows > 1 && square.rows == square.columns &&
               (number == GLSLstd450MatrixInverse || square.scalar == t->op->type);
    case GLSLstd450ModfStruct:
    case GLSLstd450FrexpStruct:
        return fits_pair(t, number == GLSLstd450ModfStruct);
    case GLSLstd450PackSnorm4x8:
    case GLSLstd450PackUnorm4x8:
        return is_words(t->result, 1) && is_words(t->in[0], 4);
    case GLSLstd450PackSnorm2x16:
    case GLSLstd450PackUnorm2x16:
    case GLSLstd450PackHalf2x16:
        return is_words(t->result, 1) && is_words(t->in[0], 2);
    case GLSLstd450UnpackSnorm4x8:
    case GLSLstd450UnpackUnorm4x8:
        return is_words(t->result, 4) && is_words(t->in[0], 1);
    case GLSLstd450UnpackSnorm2x16:
    case GLSLstd450UnpackUnorm2x16:
    case GLSLstd450UnpackHalf2x16:
        return is_words(t->result, 2) && is_words(t->in[0], 1);
    case GLSLstd450PackDouble2x32:
        return t->result.bits == 64 && is_words(t->in[0], 2);
    case GLSLstd450UnpackDouble2x32:
        return t->in[0].bits == 64 && is_words(t->result, 2);
    case GLSLstd450Length:
    case GLSLstd450Distance:
        return t->in[0].scalar == t->op->type;
    case GLSLstd450Cross:
        return t->result.count == 3;
    default:
        return t->result.count > 0;
    }
}

static bool is_tile(pum_spv_number number)
{
    return number.count == PUM_SPV_TILE;
}

bool pum_spv_fits_types(const typed *t)
{
    const pum_spv_number result = t->result, *in = t->in;
    int fuel = 1000;
    switch (t->op->code) {
    case SpvOpVectorExtractDynamic:
    case SpvOpDot:
        return in[0].count > 1 && in[0].scalar == t->op->type;
    case SpvOpVectorInsertDynamic:
    case SpvOpVectorTimesScalar:
        return result.count > 1;
    case SpvOpAny:
    case SpvOpAll:
        return in[0].kind == SpvOpTypeBool && in[0].count > 1;
    case SpvOpSelect:
        return in[0].kind == SpvOpTypeBool && (in[0].count == 1 || in[0].count == result.count);
    case SpvOpUConvert:
    case SpvOpSConvert:
        return in[0].bits != result.bits;
    case SpvOpFConvert:
        return in[0].scalar != result.scalar;
    case SpvOpBitcast:
        return fits_bitcast(t);
    case SpvOpCopyLogical:
        return t->op->type != t->types[0] && are_alike(t, t->op->type, t->types[0], &fuel);
    case SpvOpTranspose:
    case SpvOpMatrixTimesScalar:
    case SpvOpVectorTimesMatrix:
    case SpvOpMatrixTimesVector:
    case SpvOpMatrixTimesMatrix:
    case SpvOpOuterProduct:
        return fits_matrices(t);
    case SpvOpIAddCarry:
    case SpvOpISubBorrow:
    case SpvOpUMulExtended:
    case SpvOpSMulExtended:
        return fits_pair(t, true);
    case SpvOpGroupNonUniformBallot:
        return is_words(result, 4);
    case SpvOpGroupNonUniformInverseBallot:
    case SpvOpGroupNonUniformBallotBitExtract:
    case SpvOpGroupNonUniformBallotFindLSB:
    case SpvOpGroupNonUniformBallotFindMSB:
        return is_words(in[1], 4);
    case SpvOpGroupNonUniformBallotBitCount:
        return is_words(in[2], 4);
    case SPV_OP_MATRIX_TILE_LOAD:
        return is_tile(result);
    case SPV_OP_MATRIX_TILE_STORE:
        return is_tile(in[1]);
    case SPV_OP_MATRIX_TILE_MUL_ADD:
        return is_tile(result) && is_tile(in[0]) && is_tile(in[1]) && is_tile(in[2]);
    default:
        return true;
    }
}
