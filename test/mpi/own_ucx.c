/* Stands for a library that brings a UCX of its own, with the same symbols as gpuring's. */
__attribute__((visibility("default"))) const char *ucp_get_version_string(void);
__attribute__((visibility("default"))) const char *version_of_own_ucx(void);

__attribute__((weak)) const char *ucp_get_version_string(void)
{
    return "its own";
}

const char *version_of_own_ucx(void)
{
    return ucp_get_version_string();
}
