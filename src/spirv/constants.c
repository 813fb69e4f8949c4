// The values of scalar constants, which sizes of arrays and workgroups are made of. Integers and
// booleans are folded as a driver would fold them.
#include "spirv/check.h"

static uint64_t truncated(uint64_t value, int bits)
{
    return bits < 64 ? value & ((1ull << bits) - 1) : value;
}

static int64_t sign_extended(uint64_t value, int bits)
{
    uint64_t sign = 1ull << (bits - 1);
    return (int64_t)((value ^ sign) - sign);
}

// An operand, read both ways.
typedef struct term {
    uint64_t u;
    int64_t s;
} term;

// False where SPIR-V leaves the result undefined.
static bool divide(uint32_t code, term a, term b, uint64_t *out)
{
    if (b.u == 0 || (a.s == INT64_MIN && b.s == -1))
        return false;
    int64_t rest = a.s % b.s;
    *out = code == SpvOpUDiv   ? a.u / b.u
           : code == SpvOpUMod ? a.u % b.u
           : code == SpvOpSDiv ? (uint64_t)(a.s / b.s)
           : code == SpvOpSRem ? (uint64_t)rest
                               : (uint64_t)(rest && (rest < 0) != (b.s < 0) ? rest + b.s : rest);
    return true;
}

// clang-format off
static bool compute(uint32_t code, term a, term b, term c, uint64_t *out)
{
    switch (code) {
    case SpvOpUConvert:             *out = a.u; return true;
    case SpvOpSConvert:             *out = (uint64_t)a.s; return true;
    case SpvOpSNegate:              *out = 0 - a.u; return true;
    case SpvOpNot:
    case SpvOpLogicalNot:           *out = ~a.u; return true;
    case SpvOpIAdd:                 *out = a.u + b.u; return true;
    case SpvOpISub:                 *out = a.u - b.u; return true;
    case SpvOpIMul:                 *out = a.u * b.u; return true;
    case SpvOpShiftLeftLogical:     *out = a.u << (b.u & 63); return true;
    case SpvOpShiftRightLogical:    *out = a.u >> (b.u & 63); return true;
    case SpvOpShiftRightArithmetic: *out = (uint64_t)(a.s >> (b.u & 63)); return true;
    case SpvOpBitwiseOr:
    case SpvOpLogicalOr:            *out = a.u | b.u; return true;
    case SpvOpBitwiseAnd:
    case SpvOpLogicalAnd:           *out = a.u & b.u; return true;
    case SpvOpBitwiseXor:           *out = a.u ^ b.u; return true;
    case SpvOpIEqual:
    case SpvOpLogicalEqual:         *out = a.u == b.u; return true;
    case SpvOpINotEqual:
    case SpvOpLogicalNotEqual:      *out = a.u != b.u; return true;
    case SpvOpULessThan:            *out = a.u < b.u; return true;
    case SpvOpSLessThan:            *out = a.s < b.s; return true;
    case SpvOpUGreaterThan:         *out = a.u > b.u; return true;
    case SpvOpSGreaterThan:         *out = a.s > b.s; return true;
    case SpvOpULessThanEqual:       *out = a.u <= b.u; return true;
    case SpvOpSLessThanEqual:       *out = a.s <= b.s; return true;
    case SpvOpUGreaterThanEqual:    *out = a.u >= b.u; return true;
    case SpvOpSGreaterThanEqual:    *out = a.s >= b.s; return true;
    case SpvOpSelect:               *out = a.u ? b.u : c.u; return true;
    case SpvOpUDiv:
    case SpvOpSDiv:
    case SpvOpUMod:
    case SpvOpSRem:
    case SpvOpSMod:                 return divide(code, a, b, out);
    default:                        return false;
    }
}
// clang-format on

bool pum_spv_can_specialize(uint32_t code)
{
    const term one = {1, 1};
    uint64_t unused;
    return compute(code, one, one, one, &unused) || code == SpvOpFConvert ||
           code == SpvOpQuantizeToF16 || code == SpvOpVectorShuffle ||
           code == SpvOpCompositeExtract || code == SpvOpCompositeInsert;
}

const pum_spv_op *pum_spv_constant_part(const pum_spv_module *module, const pum_spv_op *whole,
                                        uint32_t index)
{
    if (whole->code == SPV_OP_CONSTANT_REPLICATE || whole->code == SPV_OP_SPEC_CONSTANT_REPLICATE)
        return pum_spv_definition(module, whole->operands[0]);
    bool listed =
        whole->code == SpvOpConstantComposite || whole->code == SpvOpSpecConstantComposite;
    return pum_spv_definition(
        module, listed && index < (uint32_t)whole->count ? whole->operands[index] : 0);
}

static bool fold_operation(const pum_spv_module *module, const pum_spv_op *op, uint64_t *out)
{
    if (op->operands[0] == SpvOpCompositeExtract) {
        const pum_spv_op *part = pum_spv_definition(module, op->operands[1]);
        for (int i = 2; i < op->count; i++)
            part = pum_spv_constant_part(module, part, op->operands[i]);
        *out = part->value;
        return part->known;
    }
    term terms[3] = {0};
    for (int i = 0; i < 3 && i + 1 < op->count; i++) {
        const pum_spv_op *operand = pum_spv_definition(module, op->operands[i + 1]);
        if (!operand->known)
            return false;
        int bits = pum_spv_number_of(module, operand->type).bits;
        terms[i] = (term){operand->value, sign_extended(operand->value, bits)};
    }
    return compute(op->operands[0], terms[0], terms[1], terms[2], out);
}

void pum_spv_fold(const pum_spv_module *module, pum_spv_op *op)
{
    pum_spv_number type = pum_spv_number_of(module, op->type);
    if (op->form->result != 'C' || type.count != 1 || op->code == SpvOpUndef)
        return;
    uint64_t value = op->code == SpvOpConstantTrue || op->code == SpvOpSpecConstantTrue;
    if (op->code == SpvOpConstant || op->code == SpvOpSpecConstant)
        value = op->operands[0] | (op->count > 1 ? (uint64_t)op->operands[1] << 32 : 0);
    op->known = op->code != SpvOpSpecConstantOp || fold_operation(module, op, &value);
    op->value = truncated(value, type.bits);
}

bool pum_spv_integer(const pum_spv_module *module, uint32_t id, int64_t *out)
{
    const pum_spv_op *op = pum_spv_definition(module, id);
    pum_spv_number type = pum_spv_number_of(module, op->type);
    if (!op->known || type.kind == SpvOpTypeFloat)
        return false;
    *out = type.is_signed ? sign_extended(op->value, type.bits) : (int64_t)op->value;
    return true;
}

static void set_default(pum_spv_module *module, pum_spv_op *op, uint64_t bits)
{
    uint32_t *words = module->words + op->at;
    if (op->code != SpvOpSpecConstant) {
        op->code = bits ? SpvOpSpecConstantTrue : SpvOpSpecConstantFalse;
        op->form = pum_spv_find_form((uint32_t)op->code);
        words[0] = (words[0] & ~0xFFFFu) | (uint32_t)op->code;
        return;
    }
    pum_spv_number type = pum_spv_number_of(module, op->type);
    bits = truncated(bits, type.bits);
    if (type.is_signed)
        bits = (uint64_t)sign_extended(bits, type.bits);
    for (int i = 0; i < op->count; i++)
        words[3 + i] = (uint32_t)(bits >> 32 * i);
}

bool pum_spv_spec_id(const pum_spv_module *module, const pum_spv_op *op, uint32_t *out)
{
    return op->code >= SpvOpSpecConstantTrue && op->code <= SpvOpSpecConstant &&
           pum_spv_decoration(module, op->result, PUM_SPV_WHOLE, SpvDecorationSpecId, out);
}

void pum_spv_specialize(pum_spv_module *module, uint32_t spec_id, uint64_t bits)
{
    for (pum_spv_op *op = module->ops; op < module->ops + module->op_count; op++) {
        uint32_t id;
        if (pum_spv_spec_id(module, op, &id) && id == spec_id)
            set_default(module, op, bits);
        pum_spv_fold(module, op);
    }
}
