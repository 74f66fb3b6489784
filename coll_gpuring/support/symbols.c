#include "support/symbols.h"

#include <link.h>
#include <string.h>

typedef struct {
    const char *part, *name;
    void *address;
} search_t;

static int look_in(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    search_t *search = context;
    void *library = strstr(object->dlpi_name, search->part) != NULL
                        ? dlopen(object->dlpi_name, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    if (library != NULL) {
        search->address = dlsym(library, search->name);
        dlclose(library);
    }
    return search->address != NULL;
}

void *find_loaded_symbol(const char *part, const char *name)
{
    search_t search = {part, name, NULL};
    dl_iterate_phdr(look_in, &search);
    return search.address;
}
