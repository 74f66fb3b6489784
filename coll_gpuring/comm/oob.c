#include "comm/oob.h"

#include "support/fault.h"

static bool add(letters_t *letters, int status, letter_t letter)
{
    if (status != OMPI_SUCCESS) {
        return FAIL("Open MPI could not post a message with rank %d: %s", letter.rank,
                    opal_strerror(status));
    }
    letters->items[letters->count++] = letter;
    return true;
}

/* First, since a message that has been posted cannot be taken back. */
static bool make_room(letters_t *letters)
{
    return array_make_room(&letters->items, letters->count, &letters->capacity, sizeof(letter_t)) ||
           FAIL("out of host memory for a message");
}

bool letter_send(letters_t *letters, ompi_communicator_t *comm, tag_t tag, int rank,
                 const void *data, size_t bytes)
{
    if (!make_room(letters)) {
        return false;
    }
    ompi_request_t *request = NULL;
    const int status = MCA_PML_CALL(
        isend(data, bytes, MPI_BYTE, rank, tag, MCA_PML_BASE_SEND_STANDARD, comm, &request));
    return add(letters, status, (letter_t){request, rank, NULL});
}

bool letter_expect(letters_t *letters, ompi_communicator_t *comm, tag_t tag, int rank, void *data,
                   size_t bytes)
{
    if (!make_room(letters)) {
        return false;
    }
    ompi_request_t *request = NULL;
    const int status = MCA_PML_CALL(irecv(data, bytes, MPI_BYTE, rank, tag, comm, &request));
    return add(letters, status, (letter_t){request, rank, data});
}

bool letters_collect(letters_t *letters, bool (*read)(void *context, const letter_t *letter),
                     void *context)
{
    for (int i = letters->count - 1; i >= 0; i--) {
        letter_t letter = letters->items[i];
        if (!REQUEST_COMPLETE(letter.request)) {
            continue;
        }
        opal_atomic_rmb();
        letters->items[i] = letters->items[--letters->count];
        const int error = letter.request->req_status.MPI_ERROR;
        ompi_request_free(&letter.request);
        if (error != MPI_SUCCESS) {
            return FAIL("a message with rank %d failed with MPI error %d", letter.rank, error);
        }
        if (read != NULL && letter.incoming != NULL && !read(context, &letter)) {
            return false;
        }
    }
    return true;
}

void letters_forget_last(letters_t *letters)
{
    ompi_request_free(&letters->items[--letters->count].request);
}

bool letters_forget(letters_t *letters)
{
    bool all_complete = true;
    while (letters->count > 0) {
        all_complete &= REQUEST_COMPLETE(letters->items[letters->count - 1].request);
        letters_forget_last(letters);
    }
    ARRAY_CLEAR(*letters);
    return all_complete;
}

void letters_mark_ranks(const letters_t *letters, bool *marked)
{
    for (int i = 0; i < letters->count; i++) {
        marked[letters->items[i].rank] = true;
    }
}
