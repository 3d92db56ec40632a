/* The entries of ONNX Runtime's table that the example uses, by their positions, so that it needs no other header.
 * A program that includes ONNX Runtime's own header works the same. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Status Status;
typedef struct Env Env;
typedef struct Options Options;
typedef struct RunOptions RunOptions;
typedef struct Session Session;
typedef struct MemoryInfo MemoryInfo;
typedef struct Value Value;

typedef void (*Entry)(void);
typedef struct {
    const Entry *(*GetApi)(uint32_t version);
    const char *(*GetVersionString)(void);
} ApiBase;

const ApiBase *OrtGetApiBase(void);

enum { FLOAT = 1 };

#define ENTRY(position, result, ...) ((result (*)(__VA_ARGS__))OrtGetApiBase()->GetApi(24)[position])

#define GetErrorMessage ENTRY(2, const char *, const Status *)
#define CreateEnv ENTRY(3, Status *, int, const char *, Env **)
#define CreateSession ENTRY(7, Status *, const Env *, const char *, const Options *, Session **)
#define Run ENTRY(9, Status *, Session *, const RunOptions *, const char **, Value **, size_t, const char **, size_t, Value **)
#define CreateTensorWithDataAsOrtValue ENTRY(49, Status *, MemoryInfo *, void *, size_t, int64_t *, size_t, int, Value **)
#define GetTensorMutableData ENTRY(51, Status *, Value *, void *)
#define CreateCpuMemoryInfo ENTRY(69, Status *, int, int, MemoryInfo **)
#define ReleaseEnv ENTRY(92, void, Env *)
#define ReleaseStatus ENTRY(93, void, Status *)
#define ReleaseMemoryInfo ENTRY(94, void, MemoryInfo *)
#define ReleaseSession ENTRY(95, void, Session *)
#define ReleaseValue ENTRY(96, void, Value *)
