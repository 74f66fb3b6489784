#include "ucx_spy.h"

#include <stdio.h>

#define STANDS_IN __attribute__((visibility("default")))

void *ucx_symbol(const char *name)
{
    void *library = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = library != NULL ? dlsym(library, name) : NULL;
    EXPECT(symbol != NULL && dlclose(library) == 0, "UCX has no %s", name);
    return symbol;
}

STANDS_IN ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                                        const ucp_params_t *params, const ucp_config_t *config,
                                        ucp_context_h *context_p)
{
    if (getenv("SPY_PRINTS") != NULL && world_rank == 0) {
        const uint64_t given = params->field_mask;
        printf("endpoints=%zu ranks_on_node=%zu\n",
               given & UCP_PARAM_FIELD_ESTIMATED_NUM_EPS ? params->estimated_num_eps : 0,
               given & UCP_PARAM_FIELD_ESTIMATED_NUM_PPN ? params->estimated_num_ppn : 0);
        UCX(ucp_config_print)(config, stdout, "", UCS_CONFIG_PRINT_CONFIG);
    }
    return UCX(ucp_init_version)(api_major_version, api_minor_version, params, config, context_p);
}

STANDS_IN void ucp_get_version(unsigned *major_version, unsigned *minor_version,
                               unsigned *release_number)
{
    UCX(ucp_get_version)(major_version, minor_version, release_number);
    *minor_version += getenv("SPY_RELEASE") != NULL;
}

/* From a line such as "#  md 2  :  component 1  tcp ". */
static long domain_named(ucp_context_h context, const char *name)
{
    char *listing;
    size_t bytes;
    FILE *stream = open_memstream(&listing, &bytes);
    EXPECT(stream != NULL, "out of memory");
    UCX(ucp_context_print_info)(context, stream);
    EXPECT(fclose(stream) == 0, "out of memory");
    long index = -1;
    char *rest = listing;
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;) {
        const char *domain = strstr(line, " md ");
        if (domain != NULL && strstr(line, " component ") != NULL && strstr(line, name) != NULL) {
            index = strtol(domain + strlen(" md "), NULL, 10);
        }
    }
    free(listing);
    EXPECT(index >= 0, "UCX has no memory domain %s", name);
    return index;
}

STANDS_IN void ucp_context_print_info(ucp_context_h context, FILE *stream)
{
    UCX(ucp_context_print_info)(context, stream);
    const char *domain = getenv("SPY_NIC");
    if (domain != NULL) {
        fprintf(stream, "#      resource 30 :  md %-2ld dev 30 flags -- rc_mlx5/mlx5_0:1\n",
                domain_named(context, domain));
    }
}

static void expect_handle(const ucp_request_param_t *param)
{
    if (getenv("SPY_WANTS_HANDLES") != NULL) {
        EXPECT(param->op_attr_mask & UCP_OP_ATTR_FIELD_MEMH, "UCX would have to register memory");
        puts("a rendezvous has a handle");
    }
}

STANDS_IN ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header,
                                           size_t header_length, const void *buffer, size_t count,
                                           const ucp_request_param_t *param)
{
    EXPECT(param->op_attr_mask & UCP_OP_ATTR_FIELD_MEMORY_TYPE,
           "UCX must guess a message's memory");
    if ((param->op_attr_mask & UCP_OP_ATTR_FIELD_FLAGS) && (param->flags & UCP_AM_SEND_FLAG_RNDV)) {
        expect_handle(param);
    }
    return UCX(ucp_am_send_nbx)(ep, id, header, header_length, buffer, count, param);
}

STANDS_IN ucs_status_ptr_t ucp_am_recv_data_nbx(ucp_worker_h worker, void *data_desc, void *buffer,
                                                size_t count, const ucp_request_param_t *param)
{
    expect_handle(param);
    return UCX(ucp_am_recv_data_nbx)(worker, data_desc, buffer, count, param);
}

#ifdef WITH_CUDA

STANDS_IN ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params,
                                   ucp_mem_h *memh_p)
{
    const char *refused = getenv("SPY_REFUSES");
    const CUdeviceptr address = (CUdeviceptr)params->address;
    unsigned type;
    size_t bytes;
    if (refused != NULL &&
        cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) == CUDA_SUCCESS &&
        type == CU_MEMORYTYPE_DEVICE) {
        CUDA_OK(cuPointerGetAttribute(&bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address));
        if (bytes <= strtoull(refused, NULL, 10)) {
            printf("refused %zu bytes\n", bytes);
            return UCS_ERR_IO_ERROR;
        }
    }
    return UCX(ucp_mem_map)(context, params, memh_p);
}

#endif
