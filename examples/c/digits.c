/* Reads a handwritten digit through ONNX Runtime's C interface: `digits examples/digits/model.onnx`. */
#include <stdio.h>
#include <stdlib.h>

#include "entries.h"

enum { SIDE = 8, DIGITS = 10 };

static const char *const PICTURE[SIDE] = {
    " ###### ",
    "     ## ",
    "     ## ",
    "    ##  ",
    "  ##### ",
    "   ##   ",
    "   ##   ",
    "  ##    ",
};

static void check(Status *status) {
    if (status) {
        fprintf(stderr, "error: %s\n", GetErrorMessage(status));
        ReleaseStatus(status);
        exit(1);
    }
}

int main(int count, char **arguments) {
    if (count != 2) {
        fprintf(stderr, "usage: digits MODEL\n");
        return 2;
    }
    Env *env;
    Session *session;
    check(CreateEnv(2, "digits", &env));
    check(CreateSession(env, arguments[1], NULL, &session));

    float pixels[SIDE * SIDE];
    for (int at = 0; at < SIDE * SIDE; at++) pixels[at] = PICTURE[at / SIDE][at % SIDE] == '#';
    int64_t shape[] = {1, 1, SIDE, SIDE};
    MemoryInfo *cpu;
    Value *image;
    check(CreateCpuMemoryInfo(0, 0, &cpu));
    check(CreateTensorWithDataAsOrtValue(cpu, pixels, sizeof pixels, shape, 4, FLOAT, &image));

    const char *input_name = "image";
    const char *output_name = "probabilities";
    Value *output = NULL;
    float *probabilities;
    check(Run(session, NULL, &input_name, &image, 1, &output_name, 1, &output));
    check(GetTensorMutableData(output, &probabilities));

    int best = 0;
    for (int digit = 1; digit < DIGITS; digit++) {
        if (probabilities[digit] > probabilities[best]) best = digit;
    }
    printf("%d\n", best);

    ReleaseValue(output);
    ReleaseValue(image);
    ReleaseMemoryInfo(cpu);
    ReleaseSession(session);
    ReleaseEnv(env);
    return 0;
}
