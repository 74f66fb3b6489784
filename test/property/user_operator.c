#include "user_operator.h"

typedef struct {
    const draw_t *draw;
    const datatype_t *type;
} slot_t;

static slot_t slots[MOST_IN_FLIGHT];

/* On the software device, being handed GPU memory is a segmentation fault. */
static void apply(slot_t slot, uintptr_t in, uintptr_t inout, int count, MPI_Datatype handle)
{
    const element_t *element = slot.draw->element;
    EXPECT(handle == slot.type->handle, "the operator got another datatype than the call");
    for (int i = 0; i < count * slot.type->length; i++) {
        const uintptr_t offset = (uintptr_t)(slot.type->address + datatype_offset(slot.type, i));
        const value_t left = element_load(element, (char *)(in + offset));
        const value_t right = element_load(element, (char *)(inout + offset));
        element_store(element, combine(slot.draw->op, element, left, right),
                      (char *)(inout + offset));
    }
}

#define DEFINE_CALLBACK(slot)                                                            \
    static void callback_##slot(void *in, void *inout, int *count, MPI_Datatype *handle) \
    {                                                                                    \
        apply(slots[slot], (uintptr_t)in, (uintptr_t)inout, *count, *handle);            \
    }
DEFINE_CALLBACK(0)
DEFINE_CALLBACK(1)
DEFINE_CALLBACK(2)
DEFINE_CALLBACK(3)

MPI_Op user_operator_create(const draw_t *draw, const datatype_t *type)
{
    MPI_User_function *const callbacks[MOST_IN_FLIGHT] = {callback_0, callback_1, callback_2,
                                                          callback_3};
    const uint64_t slot = draw->seed % MOST_IN_FLIGHT;
    MPI_Op op;
    slots[slot] = (slot_t){draw, type};
    MPI_Op_create(callbacks[slot], draw->op == USER_COMMUTATIVE, &op);
    return op;
}
