// The little of ONNX Runtime's binary interface that is used. Its functions lie in tables that only
// ever grow, so each is declared by its place there. That spares the build a header which no
// distribution ships; tests/python/test_plugin_abi.py holds these declarations to it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Version N of the tables came with release 1.N.
#define ORT_OLDEST_VERSION 18     // The first that has opset 21.
#define ORT_PROVIDERS_VERSION 23  // Loads providers from libraries, and compiles into memory.

typedef struct ort_status ort_status;  // NULL for success.
typedef struct ort_env ort_env;
typedef struct ort_threading ort_threading;
typedef struct ort_options ort_options;
typedef struct ort_session ort_session;
typedef struct ort_memory_info ort_memory_info;
typedef struct ort_value ort_value;
typedef struct ort_allocator ort_allocator;
typedef struct ort_ep_device ort_ep_device;
typedef struct ort_compilation ort_compilation;

enum { ORT_LOG_WARNING = 2, ORT_LOG_FATAL = 4 };
enum { ORT_OPTIMIZE_ALL = 99 };

typedef void (*ort_function)(void);
typedef void (*ort_log_fn)(void *user, int severity, const char *category, const char *id,
                           const char *location, const char *message);
typedef const char *const *ort_texts;

// What OrtGetApiBase() gives.
typedef struct ort_base {
    const ort_function *(*get_table)(uint32_t version);
    const char *(*get_version)(void);
} ort_base;

// clang-format off
#define ORT_FUNCTIONS(X)                                                                           \
    X(2, const char *, GetErrorMessage, (const ort_status *))                                      \
    X(6, ort_status *, DisableTelemetryEvents, (const ort_env *))                                  \
    X(8, ort_status *, CreateSessionFromArray,                                                     \
      (const ort_env *, const void *, size_t, const ort_options *, ort_session **))                \
    X(9, ort_status *, Run,                                                                        \
      (ort_session *, const void *, ort_texts, ort_value *const *, size_t, ort_texts, size_t,      \
       ort_value **))                                                                              \
    X(10, ort_status *, CreateSessionOptions, (ort_options **))                                    \
    X(14, ort_status *, EnableProfiling, (ort_options *, const char *))                            \
    X(22, ort_status *, SetSessionLogSeverityLevel, (ort_options *, int))                          \
    X(24, ort_status *, SetIntraOpNumThreads, (ort_options *, int))                                \
    X(49, ort_status *, CreateTensorWithDataAsOrtValue,                                            \
      (const ort_memory_info *, void *, size_t, const int64_t *, size_t, int, ort_value **))       \
    X(69, ort_status *, CreateCpuMemoryInfo, (int, int, ort_memory_info **))                       \
    X(76, ort_status *, AllocatorFree, (ort_allocator *, void *))                                  \
    X(78, ort_status *, GetAllocatorWithDefaultOptions, (ort_allocator **))                        \
    X(92, void, ReleaseEnv, (ort_env *))                                                           \
    X(93, void, ReleaseStatus, (ort_status *))                                                     \
    X(94, void, ReleaseMemoryInfo, (ort_memory_info *))                                            \
    X(95, void, ReleaseSession, (ort_session *))                                                   \
    X(96, void, ReleaseValue, (ort_value *))                                                       \
    X(100, void, ReleaseSessionOptions, (ort_options *))                                           \
    X(110, ort_status *, SessionEndProfiling, (ort_session *, ort_allocator *, char **))           \
    X(120, ort_status *, DisablePerSessionThreads, (ort_options *))                                \
    X(121, ort_status *, CreateThreadingOptions, (ort_threading **))                               \
    X(122, void, ReleaseThreadingOptions, (ort_threading *))                                       \
    X(130, ort_status *, AddSessionConfigEntry, (ort_options *, const char *, const char *))       \
    X(147, ort_status *, SetGlobalIntraOpNumThreads, (ort_threading *, int))                       \
    X(148, ort_status *, SetGlobalInterOpNumThreads, (ort_threading *, int))                       \
    X(149, ort_status *, SetGlobalSpinControl, (ort_threading *, int))                             \
    X(151, ort_status *, CreateEnvWithCustomLoggerAndGlobalThreadPools,                            \
      (ort_log_fn, void *, int, const char *, const ort_threading *, ort_env **))                  \
    X(216, ort_status *, SessionOptionsAppendExecutionProvider,                                    \
      (ort_options *, const char *, ort_texts, ort_texts, size_t))                                 \
    X(266, ort_status *, SetUserLoggingFunction, (ort_options *, ort_log_fn, void *))              \
    X(279, ort_status *, AddExternalInitializersFromFilesInMemory,                                 \
      (ort_options *, ort_texts, const void *const *, const size_t *, size_t))

// From ORT_PROVIDERS_VERSION on.
#define ORT_PROVIDER_FUNCTIONS(X)                                                                  \
    X(294, const ort_function *, GetCompileApi, (void))                                            \
    X(301, ort_status *, RegisterExecutionProviderLibrary,                                         \
      (ort_env *, const char *, const char *))                                                     \
    X(303, ort_status *, GetEpDevices, (const ort_env *, const ort_ep_device *const **, size_t *)) \
    X(304, ort_status *, SessionOptionsAppendExecutionProvider_V2,                                 \
      (ort_options *, ort_env *, const ort_ep_device *const *, size_t, ort_texts, ort_texts,       \
       size_t))                                                                                    \
    X(312, const char *, EpDevice_EpName, (const ort_ep_device *))

// In the table that GetCompileApi() gives.
#define ORT_COMPILE_FUNCTIONS(X)                                                                   \
    X(0, void, ReleaseModelCompilationOptions, (ort_compilation *))                                \
    X(1, ort_status *, CreateModelCompilationOptionsFromSessionOptions,                            \
      (const ort_env *, const ort_options *, ort_compilation **))                                  \
    X(3, ort_status *, ModelCompilationOptions_SetInputModelFromBuffer,                            \
      (ort_compilation *, const void *, size_t))                                                   \
    X(6, ort_status *, ModelCompilationOptions_SetOutputModelBuffer,                               \
      (ort_compilation *, ort_allocator *, void **, size_t *))                                     \
    X(7, ort_status *, ModelCompilationOptions_SetEpContextEmbedMode, (ort_compilation *, bool))   \
    X(8, ort_status *, CompileModel, (const ort_env *, const ort_compilation *))                   \
    X(11, ort_status *, ModelCompilationOptions_SetGraphOptimizationLevel, (ort_compilation *, int))
// clang-format on

typedef struct ort_api {
#define DECLARE(place, result, name, parameters) result(*name) parameters;  // NOLINT
    ORT_FUNCTIONS(DECLARE)
    ORT_PROVIDER_FUNCTIONS(DECLARE)
    ORT_COMPILE_FUNCTIONS(DECLARE)
#undef DECLARE
} ort_api;
