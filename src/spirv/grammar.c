// The instructions of Vulkan's compute shaders and of Arm's graphs. Those of other stages are here
// as far as a module with several entry points is likely to hold them.
#include "spirv/grammar.h"

#include "base/numbers.h"

#include <spirv/unified1/GLSL.std.450.h>
#include <stdlib.h>

// clang-format off
#define IN(section, name, result, operands) {SpvOp##name, 0, section, result, "Op" #name, operands}
#define OP(name, result, operands) IN(SPV_CODE, name, result, operands)
#define TYPE(name, operands) IN(SPV_DECLARATIONS, Type##name, 'T', operands)
#define CONSTANT(name, operands) IN(SPV_DECLARATIONS, name, 'C', operands)
#define WITH(capability, name, result, operands) \
    {SpvOp##name, SpvCapability##capability, SPV_CODE, result, "Op" #name, operands}
#define GROUP(family, name, result, operands) \
    WITH(GroupNonUniform##family, GroupNonUniform##name, result, operands)
#define REDUCTION(name, result) OP(GroupNonUniform##name, result, "Sl=?c")

// Sorted by code.
static const pum_spv_form forms[] = {
    IN(SPV_EITHER, Nop, '-', ""),
    IN(SPV_EITHER, Undef, 'C', ""),
    IN(SPV_SOURCES, SourceContinued, '-', "s"),
    IN(SPV_SOURCES, Source, '-', "ll?d?s"),
    IN(SPV_SOURCES, SourceExtension, '-', "s"),
    IN(SPV_NAMES, Name, '-', "as"),
    IN(SPV_NAMES, MemberName, '-', "als"),
    IN(SPV_SOURCES, String, 'R', "s"),
    IN(SPV_EITHER, Line, '-', "dll"),
    IN(SPV_EXTENSIONS, Extension, '-', "s"),
    IN(SPV_IMPORTS, ExtInstImport, 'R', "s"),
    IN(SPV_EITHER, ExtInst, '+', "dl*v"),
    IN(SPV_MEMORY_MODEL, MemoryModel, '-', "ll"),
    IN(SPV_ENTRY_POINTS, EntryPoint, '-', "las*a"),
    IN(SPV_MODES, ExecutionMode, '-', "al*l"),
    IN(SPV_CAPABILITIES, Capability, '-', "l"),

    TYPE(Void, ""),             TYPE(Bool, ""),             TYPE(Int, "ll"),
    TYPE(Float, "l?l"),         TYPE(Vector, "tl"),         TYPE(Matrix, "tl"),
    TYPE(Image, "tllllll"),     TYPE(Sampler, ""),          TYPE(SampledImage, "t"),
    TYPE(Array, "tc"),          TYPE(RuntimeArray, "t"),    TYPE(Struct, "*t"),
    TYPE(Pointer, "lt"),        TYPE(Function, "t*t"),
    IN(SPV_DECLARATIONS, TypeForwardPointer, '-', "al"),

    CONSTANT(ConstantTrue, ""),         CONSTANT(ConstantFalse, ""),
    CONSTANT(Constant, "l?l"),          CONSTANT(ConstantComposite, "*c"),
    CONSTANT(ConstantNull, ""),         CONSTANT(SpecConstantTrue, ""),
    CONSTANT(SpecConstantFalse, ""),    CONSTANT(SpecConstant, "l?l"),
    CONSTANT(SpecConstantComposite, "*c"), CONSTANT(SpecConstantOp, "l"),

    OP(Function, '+', "Ht"),            OP(FunctionParameter, '*', ""),
    OP(FunctionEnd, '-', ""),           OP(FunctionCall, '+', "a*v"),
    IN(SPV_EITHER, Variable, 'p', "l?v"),
    OP(ImageTexelPointer, 'p', "pjI"),  OP(Load, '*', "P?M"),
    OP(Store, '-', "pv?M"),             OP(CopyMemory, '-', "pp?M?M"),
    OP(AccessChain, 'p', "p*I"),        OP(InBoundsAccessChain, 'p', "p*I"),
    OP(PtrAccessChain, 'p', "pI*I"),    OP(ArrayLength, 'I', "pl"),
    IN(SPV_DECORATIONS, Decorate, '-', "al*l"),
    IN(SPV_DECORATIONS, MemberDecorate, '-', "all*l"),

    OP(VectorExtractDynamic, 'g', "vI"), OP(VectorInsertDynamic, 'g', "=eI"),
    OP(VectorShuffle, 'g', "vv*l"),     OP(CompositeConstruct, '*', "*v"),
    OP(CompositeExtract, '*', "vl*l"),  OP(CompositeInsert, '*', "v=l*l"),
    OP(CopyObject, '*', "="),           OP(Transpose, '*', "v"),

    OP(SampledImage, '*', "vv"),
    OP(ImageSampleImplicitLod, 'n', "vy?X"),        OP(ImageSampleExplicitLod, 'n', "vyX"),
    OP(ImageSampleDrefImplicitLod, 'n', "vyF?X"),   OP(ImageSampleDrefExplicitLod, 'n', "vyFX"),
    OP(ImageSampleProjImplicitLod, 'n', "vy?X"),    OP(ImageSampleProjExplicitLod, 'n', "vyX"),
    OP(ImageSampleProjDrefImplicitLod, 'n', "vyF?X"),
    OP(ImageSampleProjDrefExplicitLod, 'n', "vyFX"),
    OP(ImageFetch, 'n', "vj?X"),        OP(ImageGather, 'n', "vyc?X"),
    OP(ImageDrefGather, 'n', "vyF?X"),  OP(ImageRead, 'n', "vj?X"),
    OP(ImageWrite, '-', "vjv?X"),       OP(Image, '*', "v"),
    WITH(ImageQuery, ImageQuerySizeLod, 'i', "vI"), WITH(ImageQuery, ImageQuerySize, 'i', "v"),
    WITH(ImageQuery, ImageQueryLod, 'f', "vy"),     WITH(ImageQuery, ImageQueryLevels, 'I', "v"),
    WITH(ImageQuery, ImageQuerySamples, 'I', "v"),

    OP(ConvertFToU, 'u', "f"),  OP(ConvertFToS, 'i', "f"),  OP(ConvertSToF, 'f', "i"),
    OP(ConvertUToF, 'f', "i"),  OP(UConvert, 'u', "i"),     OP(SConvert, 'i', "i"),
    OP(FConvert, 'f', "f"),     OP(QuantizeToF16, 'f', "="),
    WITH(PhysicalStorageBufferAddresses, ConvertPtrToU, 'I', "p"),
    WITH(PhysicalStorageBufferAddresses, ConvertUToPtr, 'p', "I"),
    OP(Bitcast, '*', "v"),

    OP(SNegate, 'i', "w"),      OP(FNegate, 'f', "="),      OP(IAdd, 'i', "ww"),
    OP(FAdd, 'f', "=="),        OP(ISub, 'i', "ww"),        OP(FSub, 'f', "=="),
    OP(IMul, 'i', "ww"),        OP(FMul, 'f', "=="),        OP(UDiv, 'u', "=="),
    OP(SDiv, 'i', "ww"),        OP(FDiv, 'f', "=="),        OP(UMod, 'u', "=="),
    OP(SRem, 'i', "ww"),        OP(SMod, 'i', "ww"),        OP(FRem, 'f', "=="),
    OP(FMod, 'f', "=="),
    OP(VectorTimesScalar, 'f', "=e"),   OP(MatrixTimesScalar, '*', "=v"),
    OP(VectorTimesMatrix, 'f', "yv"),   OP(MatrixTimesVector, 'f', "vy"),
    OP(MatrixTimesMatrix, '*', "vv"),   OP(OuterProduct, '*', "yy"),
    OP(Dot, 'F', "y<"),                 OP(IAddCarry, '*', "j<"),
    OP(ISubBorrow, '*', "j<"),          OP(UMulExtended, '*', "j<"),
    OP(SMulExtended, '*', "j<"),

    OP(Any, 'B', "v"),          OP(All, 'B', "v"),
    OP(IsNan, 'b', "f"),        OP(IsInf, 'b', "f"),
    OP(LogicalEqual, 'b', "=="),        OP(LogicalNotEqual, 'b', "=="),
    OP(LogicalOr, 'b', "=="),           OP(LogicalAnd, 'b', "=="),
    OP(LogicalNot, 'b', "="),           OP(Select, '*', "v=="),
    OP(IEqual, 'b', "i~"),              OP(INotEqual, 'b', "i~"),
    OP(UGreaterThan, 'b', "i~"),        OP(SGreaterThan, 'b', "i~"),
    OP(UGreaterThanEqual, 'b', "i~"),   OP(SGreaterThanEqual, 'b', "i~"),
    OP(ULessThan, 'b', "i~"),           OP(SLessThan, 'b', "i~"),
    OP(ULessThanEqual, 'b', "i~"),      OP(SLessThanEqual, 'b', "i~"),
    OP(FOrdEqual, 'b', "f<"),           OP(FUnordEqual, 'b', "f<"),
    OP(FOrdNotEqual, 'b', "f<"),        OP(FUnordNotEqual, 'b', "f<"),
    OP(FOrdLessThan, 'b', "f<"),        OP(FUnordLessThan, 'b', "f<"),
    OP(FOrdGreaterThan, 'b', "f<"),     OP(FUnordGreaterThan, 'b', "f<"),
    OP(FOrdLessThanEqual, 'b', "f<"),   OP(FUnordLessThanEqual, 'b', "f<"),
    OP(FOrdGreaterThanEqual, 'b', "f<"), OP(FUnordGreaterThanEqual, 'b', "f<"),

    OP(ShiftRightLogical, 'i', "wi"),   OP(ShiftRightArithmetic, 'i', "wi"),
    OP(ShiftLeftLogical, 'i', "wi"),    OP(BitwiseOr, 'i', "ww"),
    OP(BitwiseXor, 'i', "ww"),          OP(BitwiseAnd, 'i', "ww"),
    OP(Not, 'i', "w"),                  OP(BitFieldInsert, 'i', "==II"),
    OP(BitFieldSExtract, 'i', "=II"),   OP(BitFieldUExtract, 'i', "=II"),
    OP(BitReverse, 'i', "="),           OP(BitCount, 'i', "i"),

    OP(DPdx, 'f', "="),         OP(DPdy, 'f', "="),         OP(Fwidth, 'f', "="),
    OP(DPdxFine, 'f', "="),     OP(DPdyFine, 'f', "="),     OP(FwidthFine, 'f', "="),
    OP(DPdxCoarse, 'f', "="),   OP(DPdyCoarse, 'f', "="),   OP(FwidthCoarse, 'f', "="),

    OP(ControlBarrier, '-', "SSO"),     OP(MemoryBarrier, '-', "SO"),
    OP(AtomicLoad, 'n', "PSO"),         OP(AtomicStore, '-', "pSOv"),
    OP(AtomicExchange, 'n', "PSO="),    OP(AtomicCompareExchange, 'I', "PSOO=="),
    OP(AtomicIIncrement, 'I', "PSO"),   OP(AtomicIDecrement, 'I', "PSO"),
    OP(AtomicIAdd, 'I', "PSO="),        OP(AtomicISub, 'I', "PSO="),
    OP(AtomicSMin, 'I', "PSO="),        OP(AtomicUMin, 'I', "PSO="),
    OP(AtomicSMax, 'I', "PSO="),        OP(AtomicUMax, 'I', "PSO="),
    OP(AtomicAnd, 'I', "PSO="),         OP(AtomicOr, 'I', "PSO="),
    OP(AtomicXor, 'I', "PSO="),

    OP(Phi, '*', "*aL"),        OP(LoopMerge, '-', "LLK"),  OP(SelectionMerge, '-', "LH"),
    OP(Label, 'R', ""),         OP(Branch, '-', "L"),       OP(BranchConditional, '-', "BLL?ll"),
    OP(Switch, '-', "IL*lL"),   OP(Kill, '-', ""),          OP(Return, '-', ""),
    OP(ReturnValue, '-', "v"),  OP(Unreachable, '-', ""),

    IN(SPV_EITHER, NoLine, '-', ""),
    IN(SPV_PROCESSES, ModuleProcessed, '-', "s"),
    IN(SPV_MODES, ExecutionModeId, '-', "al*a"),
    IN(SPV_DECORATIONS, DecorateId, '-', "al*a"),

    GROUP(, Elect, 'B', "S"),
    GROUP(Vote, All, 'B', "SB"),                GROUP(Vote, Any, 'B', "SB"),
    GROUP(Vote, AllEqual, 'B', "Sv"),           GROUP(Ballot, Broadcast, 'g', "S=I"),
    GROUP(Ballot, BroadcastFirst, 'g', "S="),   GROUP(Ballot, Ballot, 'u', "SB"),
    GROUP(Ballot, InverseBallot, 'B', "Sj"),    GROUP(Ballot, BallotBitExtract, 'B', "SjI"),
    GROUP(Ballot, BallotBitCount, 'I', "Slj"),  GROUP(Ballot, BallotFindLSB, 'I', "Sj"),
    GROUP(Ballot, BallotFindMSB, 'I', "Sj"),    GROUP(Shuffle, Shuffle, 'g', "S=I"),
    GROUP(Shuffle, ShuffleXor, 'g', "S=I"),     GROUP(ShuffleRelative, ShuffleUp, 'g', "S=I"),
    GROUP(ShuffleRelative, ShuffleDown, 'g', "S=I"),
    REDUCTION(IAdd, 'i'),       REDUCTION(FAdd, 'f'),       REDUCTION(IMul, 'i'),
    REDUCTION(FMul, 'f'),       REDUCTION(SMin, 'i'),       REDUCTION(UMin, 'u'),
    REDUCTION(FMin, 'f'),       REDUCTION(SMax, 'i'),       REDUCTION(UMax, 'u'),
    REDUCTION(FMax, 'f'),       REDUCTION(BitwiseAnd, 'i'), REDUCTION(BitwiseOr, 'i'),
    REDUCTION(BitwiseXor, 'i'), REDUCTION(LogicalAnd, 'b'), REDUCTION(LogicalOr, 'b'),
    REDUCTION(LogicalXor, 'b'),
    GROUP(Quad, QuadBroadcast, 'g', "S=I"),     GROUP(Quad, QuadSwap, 'g', "S=c"),

    OP(CopyLogical, '*', "v"),  OP(PtrEqual, 'B', "p<"),    OP(PtrNotEqual, 'B', "p<"),
    OP(PtrDiff, 'I', "p<"),

    {SPV_OP_TYPE_TENSOR, SPV_CAPABILITY_TENSORS, SPV_DECLARATIONS, 'T', "OpTypeTensorARM", "t?c?c"},
    {SPV_OP_TENSOR_READ, 0, SPV_CODE, '*', "OpTensorReadARM", "vv?Z"},
    {SPV_OP_TENSOR_WRITE, 0, SPV_CODE, '-', "OpTensorWriteARM", "vvv?Z"},
    {SPV_OP_TENSOR_QUERY_SIZE, 0, SPV_CODE, 'I', "OpTensorQuerySizeARM", "vc"},
    {SPV_OP_GRAPH_CONSTANT, SPV_CAPABILITY_GRAPH, SPV_DECLARATIONS, 'C', "OpGraphConstantARM", "l"},
    {SPV_OP_GRAPH_ENTRY_POINT, SPV_CAPABILITY_GRAPH, SPV_EITHER, '-', "OpGraphEntryPointARM", "as*a"},
    {SPV_OP_GRAPH, SPV_CAPABILITY_GRAPH, SPV_CODE, '+', "OpGraphARM", ""},
    {SPV_OP_GRAPH_INPUT, SPV_CAPABILITY_GRAPH, SPV_CODE, '*', "OpGraphInputARM", "c*c"},
    {SPV_OP_GRAPH_SET_OUTPUT, SPV_CAPABILITY_GRAPH, SPV_CODE, '-', "OpGraphSetOutputARM", "vc*c"},
    {SPV_OP_GRAPH_END, SPV_CAPABILITY_GRAPH, SPV_CODE, '-', "OpGraphEndARM", ""},
    {SPV_OP_TYPE_GRAPH, SPV_CAPABILITY_GRAPH, SPV_DECLARATIONS, 'T', "OpTypeGraphARM", "l*t"},

    OP(TerminateInvocation, '-', ""),
    WITH(GroupNonUniformRotateKHR, GroupNonUniformRotateKHR, 'g', "S=I?c"),
    {SPV_OP_EXT_INST_WITH_FORWARD_REFS, 0, SPV_EITHER, '+', "OpExtInstWithForwardRefsKHR", "dl*a"},
    WITH(DotProduct, SDot, 'I', "j~?l"),            WITH(DotProduct, UDot, 'I', "j~?l"),
    WITH(DotProduct, SUDot, 'I', "j~?l"),           WITH(DotProduct, SDotAccSat, 'I', "j~=?l"),
    WITH(DotProduct, UDotAccSat, 'I', "j~=?l"),     WITH(DotProduct, SUDotAccSat, 'I', "j~=?l"),

    {SPV_OP_TYPE_MATRIX_TILE, SPV_CAPABILITY_MATRIX_TILES, SPV_DECLARATIONS, 'T',
     "OpTypeCooperativeMatrixKHR", "tSccc"},
    {SPV_OP_MATRIX_TILE_LOAD, 0, SPV_CODE, 'n', "OpCooperativeMatrixLoadKHR", "pc?I?M"},
    {SPV_OP_MATRIX_TILE_STORE, 0, SPV_CODE, '-', "OpCooperativeMatrixStoreKHR", "pvc?I?M"},
    {SPV_OP_MATRIX_TILE_MUL_ADD, 0, SPV_CODE, 'n', "OpCooperativeMatrixMulAddKHR", "vvv?l"},
    {SPV_OP_MATRIX_TILE_LENGTH, 0, SPV_CODE, 'I', "OpCooperativeMatrixLengthKHR", "t"},
    {SPV_OP_CONSTANT_REPLICATE, SPV_CAPABILITY_REPLICATED_COMPOSITES, SPV_DECLARATIONS, 'C',
     "OpConstantCompositeReplicateEXT", "c"},
    {SPV_OP_SPEC_CONSTANT_REPLICATE, SPV_CAPABILITY_REPLICATED_COMPOSITES, SPV_DECLARATIONS, 'C',
     "OpSpecConstantCompositeReplicateEXT", "c"},
    {SPV_OP_CONSTRUCT_REPLICATE, SPV_CAPABILITY_REPLICATED_COMPOSITES, SPV_CODE, '*',
     "OpCompositeConstructReplicateEXT", "v"},

    WITH(ShaderClockKHR, ReadClockKHR, 'u', "S"),
    OP(DemoteToHelperInvocation, '-', ""),
    OP(AtomicFMinEXT, 'f', "PSO="),     OP(AtomicFMaxEXT, 'f', "PSO="),
    WITH(ExpectAssumeKHR, AssumeTrueKHR, '-', "B"), WITH(ExpectAssumeKHR, ExpectKHR, 'g', "=="),
    IN(SPV_DECORATIONS, DecorateString, '-', "als*s"),
    IN(SPV_DECORATIONS, MemberDecorateString, '-', "alls*s"),
    OP(AtomicFAddEXT, 'f', "PSO="),
};

#define GLSL(name, result, operands) \
    [GLSLstd450##name] = {SpvOpExtInst, 0, SPV_CODE, result, #name, "dl" operands}

static const pum_spv_form glsl_forms[GLSLstd450Count] = {
    GLSL(Round, 'f', "="),      GLSL(RoundEven, 'f', "="),  GLSL(Trunc, 'f', "="),
    GLSL(FAbs, 'f', "="),       GLSL(SAbs, 'i', "w"),       GLSL(FSign, 'f', "="),
    GLSL(SSign, 'i', "w"),      GLSL(Floor, 'f', "="),      GLSL(Ceil, 'f', "="),
    GLSL(Fract, 'f', "="),      GLSL(Radians, 'f', "="),    GLSL(Degrees, 'f', "="),
    GLSL(Sin, 'f', "="),        GLSL(Cos, 'f', "="),        GLSL(Tan, 'f', "="),
    GLSL(Asin, 'f', "="),       GLSL(Acos, 'f', "="),       GLSL(Atan, 'f', "="),
    GLSL(Sinh, 'f', "="),       GLSL(Cosh, 'f', "="),       GLSL(Tanh, 'f', "="),
    GLSL(Asinh, 'f', "="),      GLSL(Acosh, 'f', "="),      GLSL(Atanh, 'f', "="),
    GLSL(Atan2, 'f', "=="),     GLSL(Pow, 'f', "=="),       GLSL(Exp, 'f', "="),
    GLSL(Log, 'f', "="),        GLSL(Exp2, 'f', "="),       GLSL(Log2, 'f', "="),
    GLSL(Sqrt, 'f', "="),       GLSL(InverseSqrt, 'f', "="),
    GLSL(Determinant, 'F', "v"), GLSL(MatrixInverse, '*', "="),
    GLSL(Modf, 'f', "=P"),      GLSL(ModfStruct, '*', "y"),
    GLSL(FMin, 'f', "=="),      GLSL(UMin, 'i', "ww"),      GLSL(SMin, 'i', "ww"),
    GLSL(FMax, 'f', "=="),      GLSL(UMax, 'i', "ww"),      GLSL(SMax, 'i', "ww"),
    GLSL(FClamp, 'f', "==="),   GLSL(UClamp, 'i', "www"),   GLSL(SClamp, 'i', "www"),
    GLSL(FMix, 'f', "==="),     GLSL(Step, 'f', "=="),      GLSL(SmoothStep, 'f', "==="),
    GLSL(Fma, 'f', "==="),      GLSL(Frexp, 'f', "=p"),     GLSL(FrexpStruct, '*', "y"),
    GLSL(Ldexp, 'f', "=i"),
    GLSL(PackSnorm4x8, 'I', "y"),       GLSL(PackUnorm4x8, 'I', "y"),
    GLSL(PackSnorm2x16, 'I', "y"),      GLSL(PackUnorm2x16, 'I', "y"),
    GLSL(PackHalf2x16, 'I', "y"),       GLSL(PackDouble2x32, 'F', "j"),
    GLSL(UnpackSnorm2x16, 'f', "I"),    GLSL(UnpackUnorm2x16, 'f', "I"),
    GLSL(UnpackHalf2x16, 'f', "I"),     GLSL(UnpackSnorm4x8, 'f', "I"),
    GLSL(UnpackUnorm4x8, 'f', "I"),     GLSL(UnpackDouble2x32, 'i', "F"),
    GLSL(Length, 'F', "y"),     GLSL(Distance, 'F', "y<"),  GLSL(Cross, 'f', "=="),
    GLSL(Normalize, 'f', "="),  GLSL(FaceForward, 'f', "==="),
    GLSL(Reflect, 'f', "=="),   GLSL(Refract, 'f', "==F"),
    GLSL(FindILsb, 'i', "w"),   GLSL(FindSMsb, 'i', "w"),   GLSL(FindUMsb, 'i', "w"),
    GLSL(NMin, 'f', "=="),      GLSL(NMax, 'f', "=="),      GLSL(NClamp, 'f', "==="),
};

static const struct {
    char letter;
    const char *bits[15];
} masks[] = {
    {'M', {"", "l", "", "S", "S", ""}},
    {'X', {"F", "v", "y<", "c", "j", "c", "I", "F", "S", "S", "", "", "", "", ""}},
    {'Z', {"", "v", "S", "S", ""}},
    {'K', {"", "", "", "l", "l", "l", "l", "l", "l"}},
    {'H', {"", "", "", ""}},
};
// clang-format on

static int compare_code(const void *code, const void *form)
{
    uint32_t a = *(const uint32_t *)code, b = ((const pum_spv_form *)form)->code;
    return (a > b) - (a < b);
}

const pum_spv_form *pum_spv_find_form(uint32_t code)
{
    return bsearch(&code, forms, PUM_COUNT_OF(forms), sizeof *forms, compare_code);
}

const pum_spv_form *pum_spv_find_glsl_form(uint32_t number)
{
    return number < GLSLstd450Count && glsl_forms[number].name ? &glsl_forms[number] : NULL;
}

const char *pum_spv_mask_operands(char letter, int bit)
{
    for (size_t i = 0; i < PUM_COUNT_OF(masks); i++)
        if (masks[i].letter == letter && bit < (int)PUM_COUNT_OF(masks[i].bits))
            return masks[i].bits[bit];
    return NULL;
}

const char *pum_spv_op_name(int code)
{
    const pum_spv_form *form = pum_spv_find_form((uint32_t)code);
    return form ? form->name : "an unknown instruction";
}
