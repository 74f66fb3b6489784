/*
 * Preloaded under ASan. Leaks are sought at exit, and only a library that is still loaded then can
 * be named in a report or a suppression. So dlclose unloads nothing.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

/* Unloading would lose whatever these still point to, so that must count as leaked. */
__attribute__((no_sanitize("address"))) static int clear_variables(struct dl_phdr_info *library,
                                                                   size_t size, void *unused)
{
    (void)size, (void)unused;
    const bool is_ours = strstr(library->dlpi_name, "/gpuring/component.so") != NULL;
    for (int i = 0; is_ours && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        /* Volatile, since memset would trip over ASan's zones between the variables. */
        volatile char *start = (char *)(library->dlpi_addr + segment->p_vaddr);
        for (size_t at = segment->p_filesz; segment->p_type == PT_LOAD && at < segment->p_memsz;
             at++) {
            start[at] = 0;
        }
    }
    return 0;
}

/* After the exit handlers, and before leaks are sought. */
__attribute__((destructor)) static void forget_component(void)
{
    dl_iterate_phdr(clear_variables, NULL);
}

__attribute__((visibility("default"))) int dlclose(void *handle)
{
    (void)handle;
    return 0;
}
