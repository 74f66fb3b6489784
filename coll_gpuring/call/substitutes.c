#include "call/substitutes.h"

#include <assert.h>

#include "call/argument.h"
#include "call/reductions.h"
#include "call/wide_reductions.h"
#include "engine/host_fold.h"

/* A pair's padding is not part of the buffer: it may be the program's, or lie beyond the end. */
static void reduce_padded_pairs(reduction_t reduction, const char *in, char *inout, size_t count,
                                const ompi_datatype_t *type)
{
    const size_t extent = (size_t)type_extent(type);
    assert(reduction == REDUCTION_minloc_f64_i32 || reduction == REDUCTION_maxloc_f64_i32);
    for (size_t offset = 0; offset < count * extent; offset += extent) {
        f64_i32 left = {0};
        f64_i32 right = {0};
        memcpy(&left, in + offset, offsetof(f64_i32, padding));
        memcpy(&right, inout + offset, offsetof(f64_i32, padding));
        const void *operands[] = {&left, &right};
        host_fold(reduction, &(fold_t){extent, (void *[]){&right}, 1, operands, .sources = 2});
        memcpy(inout + offset, &right, offsetof(f64_i32, padding));
    }
}

static void reduce(ompi_op_t *op, const void *in, void *inout, size_t count,
                   const ompi_datatype_t *type)
{
    const reduction_t reduction = reduction_for(op, type);
    if (reduction == REDUCTION_NONE) {
        wide_reduce(op, in, inout, count, type);
    } else if (type_bytes(type) != (size_t)type_extent(type)) {
        reduce_padded_pairs(reduction, in, inout, count, type);
    } else {
        const void *operands[] = {in, inout};
        host_fold(reduction,
                  &(fold_t){count * type_bytes(type), &inout, 1, operands, .sources = 2});
    }
}

/* A user's function is not told its operator, so each has its own. */
/* clang-format off */
#define FOR_EACH_OPERATOR(X) \
    X(SUM) X(PROD) X(MIN) X(MAX) X(MINLOC) X(MAXLOC) X(LAND) X(LOR) X(LXOR) X(BAND) X(BOR) X(BXOR)
/* clang-format on */
#define DEFINE_FUNCTION(name)                                                             \
    static void reduce_##name(op_input_t in, void *inout, int *count, MPI_Datatype *type) \
    {                                                                                     \
        reduce(MPI_##name, in, inout, (size_t)(*count), *type);                           \
    }
FOR_EACH_OPERATOR(DEFINE_FUNCTION) /* NOLINT(readability-non-const-parameter) */

/* The substitutes are static objects: in a program for the standard ABI, MPI_Op_create makes other
 * handles. */
#define DEFINE_SUBSTITUTE(name)                                                 \
    [OMPI_OP_##name] = {OPAL_OBJ_STATIC_INIT(ompi_op_t),                        \
                        .o_flags = OMPI_OP_FLAGS_COMMUTE | OMPI_OP_FLAGS_ASSOC, \
                        .o_func.c_fn = reduce_##name},
static ompi_op_t substitutes[OMPI_OP_NUM_OF_TYPES] = {FOR_EACH_OPERATOR(DEFINE_SUBSTITUTE)};

ompi_op_t *underlying_operator(ompi_op_t *op, const ompi_datatype_t *type)
{
    if (!ompi_op_is_intrinsic(op)) {
        return op;
    }
    const reduction_t reduction = reduction_for(op, type);
    const bool needs_substitute = reduction == REDUCTION_NONE
                                      ? wide_reduction_exists(op, type)
                                      : open_mpi_may_differ(reduction, type);
    return needs_substitute ? &substitutes[op->op_type] : op;
}
