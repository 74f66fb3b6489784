/* The entry points that Open MPI calls. */
#ifndef GPURING_COLLECTIVES_H
#define GPURING_COLLECTIVES_H

#include "module.h"

#define DECLARE_ENTRY_POINT(name) \
    __typeof__(*(mca_coll_base_module_##name##_fn_t)NULL) gpuring_##name;
FOR_EACH_SERVED_FUNCTION(DECLARE_ENTRY_POINT)
#undef DECLARE_ENTRY_POINT

#endif
