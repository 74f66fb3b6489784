/* A profiler that NVTX loads through NVTX_INJECTION64_PATH. It prints the ranges of rank 0. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_RANGES = 1000
};

static const char *names[MOST_RANGES];
static nvtxRangeId_t last;

static nvtxDomainHandle_t create_domain(const char *name)
{
    return (nvtxDomainHandle_t)name;
}

static nvtxRangeId_t begin(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    if (strcmp((const char *)domain, "gpuring") != 0 || last + 1 == MOST_RANGES) {
        return 0;
    }
    names[++last] = attributes->message.ascii;
    printf("<%s>", names[last]);
    return last;
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t range)
{
    (void)domain;
    printf("</%s>", names[range]);
}

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table)
{
    const NvtxExportTableCallbacks *callbacks = table(NVTX_ETID_CALLBACKS);
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    NvtxFunctionTable functions;
    unsigned count;
    if (rank == NULL || strcmp(rank, "0") != 0 ||
        !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &functions, &count)) {
        return 0;
    }
    *functions[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *functions[NVTX_CBID_CORE2_DomainRangeStartEx] = (NvtxFunctionPointer)begin;
    *functions[NVTX_CBID_CORE2_DomainRangeEnd] = (NvtxFunctionPointer)end;
    return 1;
}
