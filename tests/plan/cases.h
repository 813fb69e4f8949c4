// The table of op cases that every device and tier must pass.
#pragma once

#include "plan/compare.h"

extern const recipe op_cases[];
extern const size_t op_case_count;
