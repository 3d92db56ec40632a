/* The entries that the tests use beside those of the example. */
#pragma once

#include "../../../examples/c/entries.h"

typedef struct Allocator Allocator;
typedef struct Binding Binding;
typedef struct Metadata Metadata;
typedef struct Info Info;
typedef void (*Callback)(void *, Value **, size_t, Status *);

enum { INT64 = 7, STRING = 8, BOOL = 9 };
enum { TENSOR = 1, SEQUENCE = 2, MAP = 3 };
enum { FAIL = 1, INVALID_ARGUMENT = 2, NO_SUCH_FILE = 3, INVALID_PROTOBUF = 7, NOT_IMPLEMENTED = 9 };

#define GetErrorCode ENTRY(1, int, const Status *)
#define CreateSessionFromArray ENTRY(8, Status *, Env *, const void *, size_t, Options *, Session **)
#define CreateSessionOptions ENTRY(10, Status *, Options **)
#define EnableProfiling ENTRY(14, Status *, Options *, const char *)
#define SetIntraOpNumThreads ENTRY(24, Status *, Options *, int)
#define CreateCustomOpDomain ENTRY(26, Status *, const char *, void **)
#define SessionGetInputCount ENTRY(30, Status *, Session *, size_t *)
#define SessionGetOverridableInitializerCount ENTRY(32, Status *, Session *, size_t *)
#define SessionGetInputTypeInfo ENTRY(33, Status *, Session *, size_t, Info **)
#define SessionGetInputName ENTRY(36, Status *, Session *, size_t, Allocator *, char **)
#define CreateRunOptions ENTRY(39, Status *, RunOptions **)
#define RunOptionsSetTerminate ENTRY(46, Status *, RunOptions *)
#define CreateTensorAsOrtValue ENTRY(48, Status *, Allocator *, int64_t *, size_t, int, Value **)
#define FillStringTensor ENTRY(52, Status *, Value *, const char **, size_t)
#define GetStringTensorContent ENTRY(54, Status *, Value *, void *, size_t, size_t *, size_t)
#define CastTypeInfoToTensorInfo ENTRY(55, Status *, Info *, Info **)
#define GetDimensions ENTRY(62, Status *, Info *, int64_t *, size_t)
#define GetSymbolicDimensions ENTRY(63, Status *, Info *, const char **, size_t)
#define GetValueType ENTRY(67, Status *, Value *, int *)
#define AllocatorFree ENTRY(76, Status *, Allocator *, void *)
#define GetAllocatorWithDefaultOptions ENTRY(78, Status *, Allocator **)
#define GetValue ENTRY(80, Status *, Value *, int, Allocator *, Value **)
#define GetValueCount ENTRY(81, Status *, Value *, size_t *)
#define CreateValue ENTRY(82, Status *, Value **, size_t, int, Value **)
#define ReleaseRunOptions ENTRY(97, void, RunOptions *)
#define ReleaseTypeInfo ENTRY(98, void, Info *)
#define ReleaseSessionOptions ENTRY(100, void, Options *)
#define SessionEndProfiling ENTRY(110, Status *, Session *, Allocator *, char **)
#define SessionGetModelMetadata ENTRY(111, Status *, Session *, Metadata **)
#define ModelMetadataLookupCustomMetadataMap ENTRY(116, Status *, Metadata *, Allocator *, const char *, char **)
#define ReleaseModelMetadata ENTRY(118, void, Metadata *)
#define AddFreeDimensionOverrideByName ENTRY(124, Status *, Options *, const char *, int64_t)
#define RunWithBinding ENTRY(133, Status *, Session *, RunOptions *, Binding *)
#define CreateIoBinding ENTRY(134, Status *, Session *, Binding **)
#define ReleaseIoBinding ENTRY(135, void, Binding *)
#define BindInput ENTRY(136, Status *, Binding *, const char *, Value *)
#define BindOutput ENTRY(137, Status *, Binding *, const char *, Value *)
#define BindOutputToDevice ENTRY(138, Status *, Binding *, const char *, MemoryInfo *)
#define GetBoundOutputValues ENTRY(140, Status *, Binding *, Allocator *, Value ***, size_t *)
#define RunAsync ENTRY(260, Status *, Session *, RunOptions *, const char **, Value **, size_t, const char **, size_t, Value **, Callback, void *)
