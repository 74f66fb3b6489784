#include "common/errors.h"

#include "driver/call.h"

#define ERROR_ROW(code, runtime_code, text) {code, #code, text},
static const struct error {
    CUresult code;
    const char *name;
    const char *text;
} errors[] = {FOR_EACH_ERROR(ERROR_ROW)};

static CUresult describe(CUresult code, bool by_name, const char **description)
{
    REQUIRE_VALID(description != NULL);
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        if (errors[i].code == code) {
            *description = by_name ? errors[i].name : errors[i].text;
            return CUDA_SUCCESS;
        }
    }
    *description = NULL;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    return describe(error, true, pStr);
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    return describe(error, false, pStr);
}
