// Runs single nodes on made-up arrays. What a test allocates here lasts until its teardown.
#pragma once

#include "test.h"

#include "base/numbers.h"
#include "cpu/cpu.h"

#define CPU_TEST(function) cmocka_unit_test_teardown(function, release_arrays)
int release_arrays(void **state);

typedef struct array {
    pum_dtype dtype;
    pum_shape shape;
    void *data;  // NULL if the array is empty.
} array;

typedef int64_t position[PUM_MAX_RANK];

// A seeded number from `low` to `high`, both included.
int64_t pick(int64_t low, int64_t high);
pum_shape random_shape(int rank, int64_t min_extent, int64_t max_extent);

array new_array(pum_dtype dtype, pum_shape shape);
array random_array(pum_dtype dtype, pum_shape shape);  // Floats lie between -1 and 1.
array array_of(pum_dtype dtype, pum_shape shape, const void *data);
#define FLOATS(...)                                                                                \
    array_of(PUM_FLOAT32, PUM_SHAPE(PUM_COUNT_OF(((float[]){__VA_ARGS__}))), (float[]){__VA_ARGS__})
#define INTS(...)                                                                                  \
    array_of(PUM_INT32, PUM_SHAPE(PUM_COUNT_OF(((int32_t[]){__VA_ARGS__}))),                       \
             (int32_t[]){__VA_ARGS__})
array shaped(array a, pum_shape shape);

int64_t count_of(array a);
double element(array a, int64_t index);
void unravel(const pum_shape *shape, int64_t index, position out);
int64_t ravel(const pum_shape *shape, const position at);
// `at` has `rank` axes, to which the array broadcasts.
double element_at(array a, const position at, int rank);

// Computes a node on one thread from inputs that are bound at run time, then on three threads with
// all of them constant, and checks that both give the same bits. Memory starts out as NaNs.
array run_node(pum_op op, pum_attrs attrs, const array *inputs, int input_count);
#define RUN(op, attrs, ...)                                                                        \
    run_node(op, attrs, (array[]){__VA_ARGS__}, PUM_COUNT_OF(((array[]){__VA_ARGS__})))

// The tolerance is relative, and absolute for numbers below 1. NaN matches NaN.
#define assert_element(a, index, expected, tolerance)                                              \
    check_element(a, index, expected, tolerance, __FILE__, __LINE__)
#define assert_array(a, expected, tolerance) check_array(a, expected, tolerance, __FILE__, __LINE__)
void check_element(array a, int64_t index, double expected, double tolerance, const char *file,
                   int line);
void check_array(array a, array expected, double tolerance, const char *file, int line);
