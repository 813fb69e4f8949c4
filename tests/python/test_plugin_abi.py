"""plugins/onnxruntime/abi.h agrees with ONNX Runtime's own header, which conda-forge has."""

import re
import shutil
import subprocess

import pytest

from builds import ROOT

PACKAGE = "onnxruntime-cpp=1.24.2=*cpu"
# Their types in our words. Enums are ints, and constness does not change a call.
TYPES = {
    "OrtStatusPtr": "ort_status *",
    "OrtStatus": "ort_status",
    "OrtEnv": "ort_env",
    "OrtThreadingOptions": "ort_threading",
    "OrtSessionOptions": "ort_options",
    "OrtSession": "ort_session",
    "OrtMemoryInfo": "ort_memory_info",
    "OrtValue": "ort_value",
    "OrtAllocator": "ort_allocator",
    "OrtEpDevice": "ort_ep_device",
    "OrtModelCompilationOptions": "ort_compilation",
    "OrtCompileApi": "ort_function",
    "OrtLoggingFunction": "ort_log_fn",
    "OrtRunOptions": "void",
    "ort_texts": "void **",
    "char": "void",
    "_Bool": "bool",
    **dict.fromkeys(["OrtLoggingLevel", "OrtAllocatorType", "OrtMemType"], "int"),
    **dict.fromkeys(["ONNXTensorElementDataType", "GraphOptimizationLevel"], "int"),
}


def plain(declaration):
    """A type without its parameter's name."""
    word = next(w for w in re.findall(r"\w+", declaration) if w not in ("const", "enum", "struct"))
    return (TYPES.get(word, word) + "*" * declaration.count("*")).replace(" ", "")


def signature(result, name, parameters):
    return name, plain(result), [plain(parameter) for parameter in parameters.split(",")]


def their_table(text, struct):
    body = re.search(rf"struct {struct} \{{(.*?)\n\}};", text, re.DOTALL)[1]
    members = (
        re.match(r"(.*?)\(\s*\*\s*(\w+)\)\s*\((.*?)\)", m, re.DOTALL) for m in body.split(";")
    )
    return [member.groups() for member in members if member]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_functions_and_constants(tmp_path):
    install = ["micromamba", "create", "-qy", "--no-deps", "-c", "conda-forge", PACKAGE]
    subprocess.run([*install, "-p", tmp_path / "env"], check=True)
    header = next(tmp_path.rglob("onnxruntime_c_api.h"))
    theirs = subprocess.check_output(["cc", "-w", "-E", "-P", "-xc", header], text=True)

    ours = (ROOT / "plugins/onnxruntime/abi.h").read_text().replace("\\\n", "")
    checked = 0
    for macro, rows in re.findall(r"#define (ORT_\w*FUNCTIONS)\(X\)(.*)", ours):
        table = their_table(theirs, "OrtCompileApi" if "COMPILE" in macro else "OrtApi")
        for place, *row in re.findall(r"X\((\d+), ([^,]+), (\w+),\s+\((.*?)\)\)", rows):
            assert signature(*row) == signature(*table[int(place)])
            checked += 1
    assert checked == len(re.findall(r"X\(\d", ours)) > 0

    source = f"""#include "{header}"\n#include "abi.h"\n#include "onnx.h"
        #define SAME(a, b) _Static_assert((int)(a) == (int)(b), #a);
        SAME(ORT_LOG_WARNING, ORT_LOGGING_LEVEL_WARNING)
        SAME(ORT_LOG_FATAL, ORT_LOGGING_LEVEL_FATAL)
        SAME(ORT_OPTIMIZE_ALL, ORT_ENABLE_ALL)
        SAME(0, OrtDeviceAllocator) SAME(0, OrtMemTypeDefault)
        SAME(offsetof(ort_base, get_version), offsetof(OrtApiBase, GetVersionString))\n"""
    for name in ("FLOAT", "UINT8", "INT8", "INT32", "BOOL", "FLOAT16"):
        source += f"SAME(ONNX_{name}, ONNX_TENSOR_ELEMENT_DATA_TYPE_{name})\n"
    folders = ["-iquote", ROOT / "plugins/onnxruntime", f"-I{ROOT}/include"]
    subprocess.run(["cc", "-fsyntax-only", *folders, "-xc", "-"], input=source.encode(), check=True)
