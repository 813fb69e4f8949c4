// Holds the result and the operands of an instruction to the letters of its form.
#include "base/numbers.h"
#include "spirv/check.h"

#include <string.h>

static const char *describe(char letter)
{
    static const struct {
        const char *letters, *words;
    } descriptions[] = {
        {"*Cv", "a value"},
        {"p", "a pointer"},
        {"P", "a pointer to the result's type"},
        {"=", "of the result's type"},
        {"e", "of the type of the result's components"},
        {"<", "of the previous operand's type"},
        {"~", "integers of the previous operand's size"},
        {"w", "integers of the result's size"},
        {"fy", "floats of the right count"},
        {"ij", "integers of the right count"},
        {"u", "unsigned integers"},
        {"b", "booleans of the right count"},
        {"ng", "a scalar or a vector"},
        {"F", "a float"},
        {"I", "an integer"},
        {"B", "a boolean"},
        {"S", "a constant scope"},
        {"O", "constant memory semantics"},
        {"L", "a label"},
        {"t", "a type"},
    };
    for (size_t i = 0; i < PUM_COUNT_OF(descriptions); i++)
        if (strchr(descriptions[i].letters, letter))
            return descriptions[i].words;
    return "a constant";
}

// For the letters that speak of one type alone.
static bool is_of_class(const pum_spv_module *module, uint32_t type, char letter)
{
    pum_spv_number number = pum_spv_number_of(module, type);
    int code = pum_spv_definition(module, type)->code;
    if (strchr("FIB", letter) && number.count != 1)
        return false;
    if (strchr("fFy", letter))
        return number.kind == SpvOpTypeFloat;
    if (strchr("iIjw~u", letter))
        return number.kind == SpvOpTypeInt && !(letter == 'u' && number.is_signed);
    if (strchr("bB", letter))
        return number.kind == SpvOpTypeBool;
    if (strchr("ng", letter))
        return number.kind && (letter == 'g' || number.kind != SpvOpTypeBool);
    if (strchr("pP", letter))
        return code == SpvOpTypePointer;
    return code != SpvOpTypeFunction && (letter == '+' || code != SpvOpTypeVoid);
}

static bool is_as_large(const pum_spv_module *module, uint32_t first, uint32_t second)
{
    pum_spv_number a = pum_spv_number_of(module, first), b = pum_spv_number_of(module, second);
    return a.count == b.count && a.bits == b.bits;
}

static bool is_constant_word(const pum_spv_module *module, const pum_spv_op *value)
{
    pum_spv_number number = pum_spv_number_of(module, value->type);
    return value->known &&
           (value->code == SpvOpConstant ||
            pum_spv_has_capability(module, SPV_CAPABILITY_MATRIX_TILES)) &&
           number.kind == SpvOpTypeInt && number.bits == 32;
}

// At most one of the four orderings, and no unknown bit.
static bool are_semantics(uint64_t value)
{
    uint64_t order = value & 0x1E;
    return (order & (order - 1)) == 0 && (value & ~0xFFDEull) == 0;
}

static bool value_fits(const pum_spv_module *module, const pum_spv_op *op, int index)
{
    const pum_spv_op *value = pum_spv_definition(module, op->operands[index]);
    char role = op->roles[index];
    if (!value->type || value->code == SpvOpFunction || value->code == SPV_OP_GRAPH ||
        !is_of_class(module, value->type, role))
        return false;
    pum_spv_number result = pum_spv_number_of(module, op->type);
    switch (role) {
    case '=':
        return value->type == op->type;
    case 'e':
        return value->type == result.scalar;
    case 'P':
        return pum_spv_pointee(module, value->type) == op->type;
    case '<':
        return value->type == pum_spv_operand_type(module, op, index - 1);
    case '~':
        return is_as_large(module, value->type, pum_spv_operand_type(module, op, index - 1));
    case 'w':
        return is_as_large(module, value->type, op->type);
    case 'f':
    case 'i':
    case 'b':
        return pum_spv_number_of(module, value->type).count == result.count;
    case 'S':
        return is_constant_word(module, value) && value->value >= SpvScopeDevice &&
               value->value <= SpvScopeQueueFamily;
    case 'O':
        return is_constant_word(module, value) && are_semantics(value->value);
    case 'c':
        return value->form->result == 'C';
    default:
        return true;
    }
}

// Only through one of these can a type contain itself.
static bool is_address_type(const pum_spv_op *type)
{
    return type->code == SpvOpTypePointer &&
           type->operands[0] == SpvStorageClassPhysicalStorageBuffer;
}

static pum_status check_id(const pum_spv_module *module, const pum_spv_op *op, int index,
                           pum_error *error)
{
    uint32_t id = op->operands[index];
    char role = op->roles[index];
    const pum_spv_op *target = pum_spv_definition(module, id);
    REQUIRE(target->result, "%%%u is not defined", id);
    bool may_follow = role == 'a' || role == 'L' ||
                      (role == 't' && is_address_type(target) && op->code != SpvOpTypePointer);
    REQUIRE(target->at < op->at || may_follow, "%%%u is used before it is defined", id);
    bool fits = role == 'a' || role == 'd' ? true
                : role == 'L'              ? target->code == SpvOpLabel
                : role == 't'              ? target->form->result == 'T'
                                           : value_fits(module, op, index);
    REQUIRE(fits, "operand %d, %%%u, must be %s", index + 1, id, describe(role));
    REQUIRE(op->code != SpvOpSpecConstantOp || target->form->result == 'C',
            "%%%u must be a constant", id);
    return PUM_OK;
}

pum_status pum_spv_check_operands(const pum_spv_module *module, const pum_spv_op *op,
                                  pum_error *error)
{
    char result = op->form->result;
    if (op->code == SpvOpSpecConstantOp)
        result = pum_spv_find_form(op->operands[0])->result;
    if (!strchr("-RT", result)) {
        const pum_spv_op *type = pum_spv_definition(module, op->type);
        REQUIRE(type->form->result == 'T' && type->at < op->at, "%%%u is no earlier type",
                op->type);
        REQUIRE(is_of_class(module, op->type, result), "its result must be %s", describe(result));
    }
    for (int i = 0; i < op->count; i++)
        if (pum_spv_is_id(op->roles[i]))
            PUM_TRY(check_id(module, op, i, error));
    return PUM_OK;
}
