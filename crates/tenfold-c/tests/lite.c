/* TensorFlow Lite's interface, on a model in the text form. `cargo xtask c` runs it under a leak checker. */
#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct Model Model;
typedef struct Options Options;
typedef struct Interpreter Interpreter;
typedef struct Runner Runner;
typedef struct {
    int type;
    float *data;
    struct { int rank, sizes[]; } *dims;
} Tensor;

Model *TfLiteModelCreate(const void *, size_t);
Model *TfLiteModelCreateFromFileWithErrorReporter(const char *, void (*)(void *, const char *, va_list), void *);
void TfLiteModelDelete(Model *);
Options *TfLiteInterpreterOptionsCreate(void);
void TfLiteInterpreterOptionsSetErrorReporter(Options *, void (*)(void *, const char *, va_list), void *);
void TfLiteInterpreterOptionsDelete(Options *);
Interpreter *TfLiteInterpreterCreate(Model *, Options *);
void TfLiteInterpreterDelete(Interpreter *);
Tensor *TfLiteInterpreterGetInputTensor(Interpreter *, int);
Tensor *TfLiteInterpreterGetOutputTensor(Interpreter *, int);
int TfLiteInterpreterResizeInputTensor(Interpreter *, int, const int *, int);
int TfLiteInterpreterAllocateTensors(Interpreter *);
int TfLiteInterpreterInvoke(Interpreter *);
Runner *TfLiteInterpreterGetSignatureRunner(Interpreter *, const char *);
Tensor *TfLiteSignatureRunnerGetOutputTensor(Runner *, const char *);
int TfLiteSignatureRunnerInvoke(Runner *);
void TfLiteSignatureRunnerDelete(Runner *);
size_t TfLiteTensorByteSize(Tensor *);
const char *TfLiteTensorName(Tensor *);
int TfLiteTensorCopyFromBuffer(Tensor *, const void *, size_t);
int TfLiteTensorCopyToBuffer(Tensor *, void *, size_t);

enum { OK, ERROR, MESSAGE_BYTES = 256 };

static void note(void *message, const char *format, va_list arguments) {
    vsnprintf(message, MESSAGE_BYTES, format, arguments);
}

int main(void) {
    char message[MESSAGE_BYTES];
    assert(!TfLiteModelCreateFromFileWithErrorReporter("%s.tflite", note, message) && strstr(message, "%s.tflite"));

    const char *text = "x: f32[n]; y = concat x, x {axis: 0}; return y";
    Model *model = TfLiteModelCreate(text, strlen(text));
    Options *options = TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsSetErrorReporter(options, note, message);
    Interpreter *interpreter = TfLiteInterpreterCreate(model, options);
    TfLiteModelDelete(model);
    TfLiteInterpreterOptionsDelete(options);

    Tensor *x = TfLiteInterpreterGetInputTensor(interpreter, 0);
    Tensor *y = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    assert(!strcmp(TfLiteTensorName(x), "x") && x->type == 1 && !TfLiteInterpreterGetInputTensor(interpreter, 1));
    assert(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){2}, 1) == OK);
    assert(TfLiteInterpreterInvoke(interpreter) == ERROR && strstr(message, "allocated"));
    assert(TfLiteInterpreterAllocateTensors(interpreter) == OK);
    assert(y->dims->rank == 1 && y->dims->sizes[0] == 4 && TfLiteTensorByteSize(y) == 16);

    float given[] = {1, 2}, got[4];
    float *output = y->data;
    assert(TfLiteTensorCopyFromBuffer(x, given, 4) == ERROR && TfLiteTensorCopyFromBuffer(x, given, 8) == OK);
    assert(TfLiteInterpreterInvoke(interpreter) == OK && TfLiteTensorCopyToBuffer(y, got, 16) == OK && got[3] == 2);

    Runner *runner = TfLiteInterpreterGetSignatureRunner(interpreter, "main");
    x->data[1] = 5;
    assert(TfLiteSignatureRunnerInvoke(runner) == OK && output[3] == 5);
    assert(TfLiteSignatureRunnerGetOutputTensor(runner, "y") == y);
    TfLiteSignatureRunnerDelete(runner);
    TfLiteInterpreterDelete(interpreter);
    return 0;
}
