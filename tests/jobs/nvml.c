/* A stand-in for libnvidia-ml.so.1. Each line of the file $FAKE_GPUS is one GPU:
   the id of a process on it or 0, its utilisation, its throttle reasons, a field that is set,
   and the error that it gives. An error of -1 hangs. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct { int pid, utilisation, reasons, field, error; } Gpu;
typedef struct { unsigned id, scope; long at, latency; int type, error; long value; } Field;
enum { NOT_SUPPORTED = 3, INSUFFICIENT_SIZE = 7 };
static Gpu gpus[16];
static int count;

int nvmlInitWithFlags(int flags) {
    FILE *file = fopen(getenv("FAKE_GPUS"), "r");
    for (Gpu *it = gpus; fscanf(file, "%i %i %i %i %i", &it->pid, &it->utilisation, &it->reasons,
                                &it->field, &it->error) == 5; it++)
        count++;
    return 0;
}

int nvmlDeviceGetCount_v2(int *out) { return *out = count, 0; }
int nvmlDeviceGetHandleByIndex_v2(int index, Gpu **out) {
    while (gpus[index].error < 0) pause();
    return *out = &gpus[index], gpus[index].error;
}
int nvmlDeviceGetUtilizationRates(Gpu *gpu, int *out) { return *out = gpu->utilisation, 0; }
int nvmlDeviceGetCurrentClocksThrottleReasons(Gpu *gpu, long *out) { return *out = gpu->reasons, 0; }

int nvmlDeviceGetComputeRunningProcesses_v3(Gpu *gpu, int *size, int *pid) {
    *size = gpu->pid != 0;
    if (!pid) return *size ? INSUFFICIENT_SIZE : 0;
    return *pid = gpu->pid, 0;
}

/* One field is not supported, and its value is rubbish. */
int nvmlDeviceGetFieldValues(Gpu *gpu, int size, Field *fields) {
    for (Field *it = fields; it < fields + size; it++) {
        it->error = it->id == 31 ? NOT_SUPPORTED : 0;
        it->value = it->error || it->id == gpu->field;
    }
    return 0;
}
