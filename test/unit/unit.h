/* What every unit test needs. */
#ifndef TEST_UNIT_UNIT_H
#define TEST_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "plan/layout.h"
#include "settings/settings.h"
#include "support/error.h"

/* GPURING_TEST_ONLY selects tests by a part of their names, as it does in the scripts. */
__attribute__((constructor)) static void select_tests(void)
{
    static char pattern[256];
    const char *part = getenv("GPURING_TEST_ONLY");
    if (part != NULL) {
        snprintf(pattern, sizeof pattern, "*%s*", part);
        cmocka_set_test_filter(pattern);
    }
}

/* As gpuring-plan takes them; `pods` may be NULL. */
topology_t *topology_of(const char *nodes, const char *pods, bool cyclic);
topology_t *pcie_topology(const char *nodes, gpu_link_t link, int host_bridges);

/* 1 to `most` ranks, shuffled over uneven nodes and pods. */
topology_t *random_topology(unsigned short seed[3], int most);

/* The default settings, with this value of coll_gpuring_algorithm. */
settings_t settings_with(const char *rules);

choice_t choice_for(const topology_t *topology, const settings_t *settings, collective_t collective,
                    size_t bytes);

#endif
