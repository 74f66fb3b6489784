#include "cuda/ordinary.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Linux places no mapping within 128 MiB of the first stack's top. */
enum {
    STACK_BYTES = 64 << 20
};

static void *const no_heap;
ordinary_memory_t ordinary_memory = {.heap_end = &no_heap};

static int note_program_data(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) != 0) {
            const uintptr_t begin = object->dlpi_addr + segment->p_vaddr;
            ordinary_memory.data = (addresses_t){begin, begin + segment->p_memsz};
        }
    }
    return 1; /* the program comes first */
}

static addresses_t addresses_in(const char *line)
{
    char *dash;
    const uintptr_t begin = strtoul(line, &dash, 16);
    return (addresses_t){begin, strtoul(dash + 1, NULL, 16)};
}

void ordinary_memory_find(void)
{
    dl_iterate_phdr(note_program_data, NULL);
    /* The C library's record of the break, which follows the heap as it grows and shrinks. */
    void *const *heap_end = dlsym(RTLD_DEFAULT, "__curbrk");
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[256]; maps != NULL && fgets(line, sizeof line, maps) != NULL;) {
        if (strstr(line, "  [heap]\n") != NULL && heap_end != NULL) {
            ordinary_memory.heap = addresses_in(line).begin;
            ordinary_memory.heap_end = heap_end;
        } else if (strstr(line, "  [stack]\n") != NULL) {
            const uintptr_t top = addresses_in(line).end;
            ordinary_memory.stack = (addresses_t){top - STACK_BYTES, top};
        }
    }
    if (maps != NULL) {
        fclose(maps);
    }
}
