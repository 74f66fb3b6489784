#include "algorithms/algorithm.h"

const algorithm_t *const algorithms[] = {
    &algorithm_ring,         &algorithm_double_ring,  &algorithm_tree,
    &algorithm_binomial,     &algorithm_rhd,          &algorithm_recursive_doubling,
    &algorithm_mesh,         &algorithm_mesh_oneshot, &algorithm_star,
    &algorithm_nhr,          &algorithm_nb,           &algorithm_pipeline,
    &algorithm_grouped_mesh, &algorithm_pairwise,     &algorithm_hierarchical,
    &algorithm_ahc,          &algorithm_nhr_hcf,      &algorithm_paired,
    &algorithm_chain,        &algorithm_one_launch,   NULL,
};

const algorithm_t *algorithm_named(const char *name)
{
    const algorithm_t *const *row = algorithms;
    while (*row != NULL && strcmp((*row)->name, name) != 0) {
        row++;
    }
    return *row;
}

string_t algorithm_names(unsigned collectives)
{
    string_t names = {""};
    for (const algorithm_t *const *row = algorithms; *row != NULL; row++) {
        if ((*row)->collectives & collectives) {
            string_list(&names, (*row)->name);
        }
    }
    return names;
}
