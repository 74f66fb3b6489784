/* The public symbols, and cuGetProcAddress. */
#include "driver/exports.h"

#include "common/support.h"
#include "driver/entries.h"

#include <string.h>

/*
 * UCX hooks the allocation functions by moving their first instructions elsewhere, and knows few
 * instructions. So each public symbol starts with 18 bytes of those, whatever the compiler's flags.
 */
#define THUNK(symbol, body)                                                      \
    __asm__(".pushsection .text\n"                                               \
            ".balign 16\n"                                                       \
            ".globl " symbol "\n"                                                \
            ".type " symbol ", @function\n" symbol ":\n"                         \
            "push %rbp; mov %rsp, %rbp; sub $256, %rsp; sub $256, %rsp; leave\n" \
            "jmp " body "\n"                                                     \
            ".size " symbol ", . - " symbol "\n"                                 \
            ".popsection\n");

CUresult not_supported(void);
__attribute__((used)) CUresult not_supported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* Each of these also declares its newest symbol to C, as public_<name>. */
#define EXPORT_ENTRY(name) THUNK(#name, "body_" #name) void public_##name(void) __asm__(#name);
#define EXPORT_V2(name)         \
    THUNK(#name, "body_" #name) \
    THUNK(#name "_v2", "body_" #name) void public_##name(void) __asm__(#name "_v2");
#define EXPORT_REVISION(name, suffix, since, parameters) \
    THUNK(#name #suffix, "body_" #name #suffix)          \
    void public_##name##suffix(void) __asm__(#name #suffix);
#define EXPORT_UNSUPPORTED(name) \
    THUNK(#name, "not_supported") void public_##name(void) __asm__(#name);
FOR_EACH_ENTRY(EXPORT_ENTRY, EXPORT_V2)
FOR_EACH_REVISION(EXPORT_REVISION)
FOR_EACH_UNSUPPORTED(EXPORT_UNSUPPORTED)

#define ENTRY_ROW(name) {#name, public_##name, 0, true},
#define REVISION_ROW(name, suffix, since, parameters) {#name, public_##name##suffix, since, true},
#define UNSUPPORTED_ROW(name) {#name, public_##name, 0, false},
static const struct {
    const char *name;
    void (*address)(void);
    int since;
    bool implemented;
} exports[] = {FOR_EACH_ENTRY(ENTRY_ROW, ENTRY_ROW) FOR_EACH_REVISION(REVISION_ROW)
                   FOR_EACH_UNSUPPORTED(UNSUPPORTED_ROW)};

bool is_implemented(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(exports); i++) {
        if (strcmp(exports[i].name, name) == 0) {
            return exports[i].implemented;
        }
    }
    return false;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus)
{
    REQUIRE(symbol != NULL && pfn != NULL, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(flags <= CU_GET_PROC_ADDRESS_LEGACY_STREAM, CUDA_ERROR_NOT_SUPPORTED);
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    *pfn = NULL;
    for (size_t i = 0; i < COUNT_OF(exports); i++) {
        if (strcmp(exports[i].name, symbol) != 0) {
            continue;
        }
        if (exports[i].since <= cudaVersion) {
            *pfn = (void *)exports[i].address;
        }
        status =
            *pfn != NULL ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    if (symbolStatus != NULL) {
        *symbolStatus = status;
    }
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags)
{
    TRY(cuGetProcAddress_v2(symbol, pfn, cudaVersion, flags, NULL));
    return *pfn != NULL ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
