/* ONNX Runtime's interface, on models in the text form. `cargo xtask c` runs it under a leak checker. */
#include <assert.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "more_entries.h"

static Env *env;
static MemoryInfo *cpu;
static Allocator *allocator;
static const char *X = "x";
static const char *Y = "y";
static const char *const NEGATE = "x: f32[n]; y = neg x; return y";

#define OK(call) assert(succeeds(call))

static int succeeds(Status *status) {
    if (status) fprintf(stderr, "%s\n", GetErrorMessage(status));
    return !status;
}

static int fails(Status *status, int code, const char *phrase) {
    int is_expected = GetErrorCode(status) == code && strstr(GetErrorMessage(status), phrase);
    if (!is_expected) fprintf(stderr, "%d: %s\n", GetErrorCode(status), GetErrorMessage(status));
    ReleaseStatus(status);
    return is_expected;
}

static Session *load(const char *text, Options *options) {
    Session *session;
    OK(CreateSessionFromArray(env, text, strlen(text), options, &session));
    return session;
}

static Value *vector(void *elements, size_t bytes, int64_t length, int type) {
    Value *value;
    OK(CreateTensorWithDataAsOrtValue(cpu, elements, bytes, &length, 1, type, &value));
    return value;
}

static float *floats(Value *value) {
    float *elements;
    OK(GetTensorMutableData(value, &elements));
    return elements;
}

/* Runs a model once, and releases its input. */
static Value *apply(const char *text, Value *x) {
    Session *session = load(text, NULL);
    Value *y = NULL;
    OK(Run(session, NULL, &X, &x, 1, &Y, 1, &y));
    ReleaseValue(x);
    ReleaseSession(session);
    return y;
}

static void faults_get_a_status_that_names_the_cause(void) {
    Session *session;
    void *domain;
    assert(fails(CreateSession(env, "nothing.onnx", NULL, &session), NO_SUCH_FILE, "nothing.onnx"));
    assert(fails(CreateSessionFromArray(env, "<html>", 6, NULL, &session), INVALID_PROTOBUF, "web page"));
    assert(fails(CreateCustomOpDomain("mine", &domain), NOT_IMPLEMENTED, "CreateCustomOpDomain"));
    assert(fails(SessionGetInputCount(NULL, NULL), INVALID_ARGUMENT, "null"));

    float numbers[2] = {0};
    int64_t three = 3;
    int64_t huge[] = {INT64_MAX / 8, 1};
    Value *y = NULL;
    assert(fails(CreateTensorWithDataAsOrtValue(cpu, numbers, 8, &three, 1, FLOAT, &y), INVALID_ARGUMENT, "12 bytes"));
    assert(fails(CreateTensorAsOrtValue(allocator, huge, 2, FLOAT, &y), FAIL, "no room"));
    session = load(NEGATE, NULL);
    Value *x = vector(numbers, 8, 1, INT64);
    assert(fails(Run(session, NULL, &X, &x, 1, &Y, 1, &y), INVALID_ARGUMENT, "got i64[1]") && !y);
    ReleaseValue(x);
    ReleaseSession(session);
}

static void a_session_describes_its_model(void) {
    Options *options;
    OK(CreateSessionOptions(&options));
    OK(AddFreeDimensionOverrideByName(options, "width", 3));
    Session *session = load("property \"author\" \"me\"; w: f32[] = default 1.0; x: f32[n, width]; y = mul x, w; return y", options);
    size_t inputs, initializers;
    OK(SessionGetInputCount(session, &inputs));
    OK(SessionGetOverridableInitializerCount(session, &initializers));
    assert(inputs == 1 && initializers == 1);

    char *name, *author, *absent;
    Info *type, *tensor;
    int64_t sizes[2];
    const char *names[2];
    OK(SessionGetInputName(session, 0, allocator, &name));
    OK(SessionGetInputTypeInfo(session, 0, &type));
    OK(CastTypeInfoToTensorInfo(type, &tensor));
    OK(GetDimensions(tensor, sizes, 2));
    OK(GetSymbolicDimensions(tensor, names, 2));
    assert(!strcmp(name, "x") && sizes[0] == -1 && sizes[1] == 3 && !strcmp(names[0], "n") && !*names[1]);

    Metadata *metadata;
    OK(SessionGetModelMetadata(session, &metadata));
    OK(ModelMetadataLookupCustomMetadataMap(metadata, allocator, "author", &author));
    OK(ModelMetadataLookupCustomMetadataMap(metadata, allocator, "title", &absent));
    assert(!strcmp(author, "me") && !absent);
    OK(AllocatorFree(allocator, name));
    OK(AllocatorFree(allocator, author));
    ReleaseModelMetadata(metadata);
    ReleaseTypeInfo(type);
    ReleaseSession(session);
    ReleaseSessionOptions(options);
}

static void an_output_shares_nothing_with_the_model_or_the_input(void) {
    const char *texts[] = {"x: f32[1]; y = const [5.0]; return y", "x: f32[1]; y = identity x; return y"};
    for (int index = 0; index < 2; index++) {
        Session *session = load(texts[index], NULL);
        float five = 5;
        Value *x = vector(&five, 4, 1, FLOAT);
        for (int turn = 0; turn < 2; turn++) {
            Value *y = NULL;
            OK(Run(session, NULL, &X, &x, 1, &Y, 1, &y));
            assert(*floats(y) == 5);
            *floats(y) = 0;
            ReleaseValue(y);
        }
        ReleaseValue(x);
        ReleaseSession(session);
    }
}

static void odd_bytes_are_taken(void) {
    unsigned char truths[] = {255, 0};
    Value *y = apply("x: bool[2]; y = cast x {to: f32}; return y", vector(truths, 2, 2, BOOL));
    assert(floats(y)[0] == 1 && floats(y)[1] == 0);
    ReleaseValue(y);

    float room[2], number = 3;
    memcpy((char *)room + 1, &number, 4);
    y = apply(NEGATE, vector((char *)room + 1, 4, 1, FLOAT));
    assert(*floats(y) == -3);
    ReleaseValue(y);
}

static void strings_cross(void) {
    const char *texts[] = {"a", "", "çé"};
    int64_t length = 3;
    Value *x;
    OK(CreateTensorAsOrtValue(allocator, &length, 1, STRING, &x));
    OK(FillStringTensor(x, texts, 3));
    Value *y = apply("x: string[3]; y = concat x, x {axis: 0}; return y", x);
    char content[11] = {0};
    size_t offsets[6];
    assert(fails(GetStringTensorContent(y, content, 9, offsets, 6), INVALID_ARGUMENT, "10 are needed"));
    OK(GetStringTensorContent(y, content, 10, offsets, 6));
    assert(!strcmp(content, "açéaçé") && offsets[2] == 1 && offsets[3] == 5);
    ReleaseValue(y);
}

static void sequences_and_maps_cross(void) {
    const char *texts[] = {"y: sequence<f32[2]>; return y", "y: map<i64, f32[]>; return y"};
    for (int kind = SEQUENCE; kind <= MAP; kind++) {
        float numbers[] = {1, 2};
        int64_t keys[] = {4, 5};
        Value *parts[] = {kind == MAP ? vector(keys, 16, 2, INT64) : vector(numbers, 8, 2, FLOAT), vector(numbers, 8, 2, FLOAT)};
        Value *x, *y = NULL, *last;
        OK(CreateValue(parts, 2, kind, &x));
        ReleaseValue(parts[0]);
        ReleaseValue(parts[1]);
        numbers[1] = 0;

        Session *session = load(texts[kind - SEQUENCE], NULL);
        int found;
        size_t count;
        OK(Run(session, NULL, &Y, &x, 1, &Y, 1, &y));
        OK(GetValueType(y, &found));
        OK(GetValueCount(y, &count));
        OK(GetValue(y, 1, allocator, &last));
        assert(found == kind && count == 2 && floats(last)[1] == 2);
        ReleaseValue(last);
        ReleaseValue(y);
        ReleaseValue(x);
        ReleaseSession(session);
    }
}

static void a_binding_reads_and_writes_the_callers_memory(void) {
    Session *session = load(NEGATE, NULL);
    float given[] = {1, 2}, got[2];
    Value *x = vector(given, 8, 2, FLOAT), *y = vector(got, 8, 2, FLOAT), *small = vector(got, 4, 1, FLOAT);
    Binding *binding;
    OK(CreateIoBinding(session, &binding));
    OK(BindInput(binding, X, x));
    OK(BindOutput(binding, Y, y));
    ReleaseValue(x);
    ReleaseValue(y);
    given[1] = 7;
    OK(RunWithBinding(session, NULL, binding));
    assert(got[0] == -1 && got[1] == -7);
    OK(BindOutput(binding, Y, small));
    assert(fails(RunWithBinding(session, NULL, binding), INVALID_ARGUMENT, "f32[1]"));

    Value **outputs;
    size_t count;
    OK(BindOutputToDevice(binding, Y, cpu));
    OK(RunWithBinding(session, NULL, binding));
    OK(GetBoundOutputValues(binding, allocator, &outputs, &count));
    ReleaseIoBinding(binding);
    assert(count == 1 && floats(outputs[0])[1] == -7);
    ReleaseValue(outputs[0]);
    OK(AllocatorFree(allocator, outputs));
    ReleaseValue(small);
    ReleaseSession(session);
}

static void note_cancellation(void *is_done, Value **outputs, size_t count, Status *status) {
    assert(!outputs[0] && count == 0 && fails(status, FAIL, "cancelled"));
    atomic_store((atomic_int *)is_done, 1);
}

static void a_run_on_another_thread_can_be_stopped(void) {
    Session *session = load(
        "x: f32[1]; y = loop _, true, x body { i: i64[]; go: bool[]; a: f32[1]; b = sin a; return go, b }; return y", NULL);
    float one = 1;
    Value *x = vector(&one, 4, 1, FLOAT), *y = NULL;
    RunOptions *options;
    atomic_int is_done = 0;
    OK(CreateRunOptions(&options));
    OK(RunAsync(session, options, &X, &x, 1, &Y, 1, &y, note_cancellation, &is_done));
    OK(RunOptionsSetTerminate(options));
    while (!atomic_load(&is_done)) {}
    ReleaseRunOptions(options);
    ReleaseValue(x);
    ReleaseSession(session);
}

static void a_profile_is_written(void) {
    Options *options;
    OK(CreateSessionOptions(&options));
    OK(EnableProfiling(options, "profile"));
    OK(SetIntraOpNumThreads(options, 1));
    Session *session = load(NEGATE, options);
    float one = 1;
    Value *x = vector(&one, 4, 1, FLOAT), *y = NULL;
    char *path, trace[1024] = {0};
    OK(Run(session, NULL, &X, &x, 1, &Y, 1, &y));
    OK(SessionEndProfiling(session, allocator, &path));
    FILE *file = fopen(path, "r");
    assert(file && fread(trace, 1, sizeof trace - 1, file) && strstr(trace, "\"Node\""));
    fclose(file);
    remove(path);
    OK(AllocatorFree(allocator, path));
    ReleaseValue(x);
    ReleaseValue(y);
    ReleaseSession(session);
    ReleaseSessionOptions(options);
}

int main(void) {
    OK(CreateEnv(2, "tests", &env));
    OK(CreateCpuMemoryInfo(0, 0, &cpu));
    OK(GetAllocatorWithDefaultOptions(&allocator));
    faults_get_a_status_that_names_the_cause();
    a_session_describes_its_model();
    an_output_shares_nothing_with_the_model_or_the_input();
    odd_bytes_are_taken();
    strings_cross();
    sequences_and_maps_cross();
    a_binding_reads_and_writes_the_callers_memory();
    a_run_on_another_thread_can_be_stopped();
    a_profile_is_written();
    ReleaseMemoryInfo(cpu);
    ReleaseEnv(env);
    return 0;
}
