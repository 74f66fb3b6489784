#include "common/errors.h"

#include "runtime/runtime.h"

#define CHECK_SAME_NUMBER(driver_code, code, text) \
    _Static_assert((int)(driver_code) == (int)(code), #code);
FOR_EACH_ERROR(CHECK_SAME_NUMBER)

#define ERROR_ROW(driver_code, code, text) {code, #code, text},
static const struct error {
    cudaError_t code;
    const char *name;
    const char *text;
} errors[] = {ERROR_ROW(, cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy")
                  ERROR_ROW(, cudaErrorInvalidSymbol, "invalid device symbol")
                      FOR_EACH_ERROR(ERROR_ROW)};

_Thread_local cudaError_t last_error;

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    const cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

static const struct error *describe(cudaError_t code)
{
    static const struct error unknown = {cudaErrorUnknown, "unrecognized error code",
                                         "unrecognized error code"};
    const struct error *error = errors;
    while (error < errors + COUNT_OF(errors) && error->code != code) {
        error++;
    }
    return error < errors + COUNT_OF(errors) ? error : &unknown;
}

const char *cudaGetErrorName(cudaError_t error)
{
    return describe(error)->name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return describe(error)->text;
}
