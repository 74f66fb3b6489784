#include "call/wide_reductions.h"

#include <assert.h>
#include <math.h>

#include "cuda/operators.h"
#include "support/float_mode.h"

typedef long double extended;

/*
 * Fortran's REAL*16. On x86-64, every compiler that has it makes it IEEE 754's binary128. Open MPI
 * takes it for long double, which is stored in 16 bytes too, but has the x87 unit's format.
 */
#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif

/* clang-format off */
typedef struct { extended real, imaginary; } complex_extended;
typedef struct { quad real, imaginary; } complex_quad;
typedef struct { extended value; i32 index; } extended_i32;
/* clang-format on */

/* As DEFINE_FLOAT_OPERATORS, for types that no integer is as wide as. */
#define DEFINE_WIDE_OPERATORS(F)                                  \
    OPERATOR F canonical_##F(F x)                                 \
    {                                                             \
        return x == x ? x : (F)NAN;                               \
    }                                                             \
    OPERATOR F choose_##F(F a, F b, bool a_wins)                  \
    {                                                             \
        if (a != a || b != b) {                                   \
            return (F)NAN;                                        \
        }                                                         \
        return a_wins ? a : b;                                    \
    }                                                             \
    OPERATOR bool is_below_##F(F a, F b)                          \
    {                                                             \
        return a < b || (a == b && signbit((double)a));           \
    }                                                             \
    DEFINE_OPERATOR(sum, F, canonical_##F(a + b))                 \
    DEFINE_OPERATOR(prod, F, canonical_##F((a) * (b)))            \
    DEFINE_OPERATOR(min, F, choose_##F(a, b, is_below_##F(a, b))) \
    DEFINE_OPERATOR(max, F, choose_##F(a, b, is_below_##F(b, a)))

DEFINE_WIDE_OPERATORS(extended)
DEFINE_WIDE_OPERATORS(quad)
DEFINE_COMPLEX_OPERATORS(complex_extended, extended)
DEFINE_COMPLEX_OPERATORS(complex_quad, quad)
DEFINE_PAIR_OPERATORS(extended, i32, FLOAT_ATTAINS)

/* `bytes` of each element are data. The padding of the last pair may lie beyond the buffer. */
#define DEFINE_LOOP(name, T)                                                                 \
    static void reduce_##name##_##T(const char *in, char *inout, size_t count, size_t bytes) \
    {                                                                                        \
        assert(bytes <= sizeof(T));                                                          \
        for (size_t offset = 0; offset < count * sizeof(T); offset += sizeof(T)) {           \
            T left = {0};                                                                    \
            T right = {0};                                                                   \
            memcpy(&left, in + offset, bytes);                                               \
            memcpy(&right, inout + offset, bytes);                                           \
            right = name##_##T(left, right);                                                 \
            memcpy(inout + offset, &right, bytes);                                           \
        }                                                                                    \
    }

FOR_EACH_FLOAT_REDUCTION(DEFINE_LOOP, extended)
FOR_EACH_FLOAT_REDUCTION(DEFINE_LOOP, quad)
FOR_EACH_COMPLEX_REDUCTION(DEFINE_LOOP, complex_extended)
FOR_EACH_COMPLEX_REDUCTION(DEFINE_LOOP, complex_quad)
FOR_EACH_PAIR_REDUCTION(DEFINE_LOOP, extended_i32)

typedef void loop_fn(const char *in, char *inout, size_t count, size_t bytes);
typedef loop_fn *const by_operator_t[OMPI_OP_NUM_OF_TYPES];

#define REAL_LOOPS(T)                                                     \
    {                                                                     \
        [OMPI_OP_SUM] = reduce_sum_##T, [OMPI_OP_PROD] = reduce_prod_##T, \
        [OMPI_OP_MIN] = reduce_min_##T, [OMPI_OP_MAX] = reduce_max_##T    \
    }
#define COMPLEX_LOOPS(T)                                                 \
    {                                                                    \
        [OMPI_OP_SUM] = reduce_sum_##T, [OMPI_OP_PROD] = reduce_prod_##T \
    }

static by_operator_t of_extended = REAL_LOOPS(extended);
static by_operator_t of_complex_extended = COMPLEX_LOOPS(complex_extended);
static by_operator_t of_extended_pairs = {
    [OMPI_OP_MINLOC] = reduce_minloc_extended_i32, [OMPI_OP_MAXLOC] = reduce_maxloc_extended_i32};
static by_operator_t of_quad = REAL_LOOPS(quad);
static by_operator_t of_complex_quad = COMPLEX_LOOPS(complex_quad);

static loop_fn *loop_for(const ompi_op_t *op, const ompi_datatype_t *type)
{
    /* REAL16 and COMPLEX32 have the ids of C's types. MPI_Type_create_f90_real makes a true long
     * double. */
    if (type_is_real16(type)) {
        return of_quad[op->op_type];
    }
    if (type_is_complex32(type)) {
        return of_complex_quad[op->op_type];
    }
    switch (operand_type_of(type)) {
    case OMPI_OP_BASE_TYPE_LONG_DOUBLE:
        return of_extended[op->op_type];
    case OMPI_OP_BASE_TYPE_C_LONG_DOUBLE_COMPLEX:
        return of_complex_extended[op->op_type];
    case OMPI_OP_BASE_TYPE_LONG_DOUBLE_INT:
        return of_extended_pairs[op->op_type];
    default:
        return NULL;
    }
}

bool wide_reduction_exists(const ompi_op_t *op, const ompi_datatype_t *type)
{
    return ompi_datatype_is_predefined(type) && loop_for(op, type) != NULL;
}

void wide_reduce(const ompi_op_t *op, const void *in, void *inout, size_t count,
                 const ompi_datatype_t *type)
{
    assert(wide_reduction_exists(op, type));
    const fenv_t programs = float_environment_enter_default();
    loop_for(op, type)(in, inout, count, type->super.size);
    float_environment_restore(programs);
}
