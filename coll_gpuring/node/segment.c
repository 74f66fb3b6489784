#include "node/segment.h"

#include <assert.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/shm.h>

#include "support/address_space.h"
#include "support/log.h"
#include "support/text.h"

/* At the start of a segment. */
typedef struct {
    uint64_t nonce;
    atomic_bool is_closed;
} header_t;

static const header_t *header_of(const char *base)
{
    return (const header_t *)base;
}

static bool refuse(segment_t *segment, const char *function)
{
    LOG(VERBOSE_START, "no shared memory: %s failed: %s", function, strerror(errno));
    segment->was_refused = true;
    return false;
}

/* The kernel counts all of it as committed here, so that touching a page cannot fail later. */
static bool create(segment_t *segment)
{
    if (!address_space_can_spare(segment->bytes)) {
        return refuse(segment, "a trial of the address space");
    }
    uint64_t nonce;
    if (getrandom(&nonce, sizeof nonce, 0) != sizeof nonce) {
        return refuse(segment, "getrandom");
    }
    const int id = shmget(IPC_PRIVATE, segment->bytes, IPC_CREAT | 0600);
    if (id < 0) {
        return refuse(segment, "shmget");
    }
    void *base = shmat(id, NULL, 0);
    /* Linux lets peers attach a segment that is marked for removal. */
    if (shmctl(id, IPC_RMID, NULL) != 0 || base == MAP_FAILED) {
        return refuse(segment, "shmat");
    }
    segment->base = base;
    segment->name = (segment_name_t){nonce | 1, id};
    ((header_t *)base)->nonce = segment->name.nonce;
    LOG(VERBOSE_START, "made a segment of %s in the node's shared memory",
        format_bytes((double)segment->bytes).text);
    return true;
}

/* First fit, so that the same few pages are used again. */
void *segment_take(segment_t *segment, size_t bytes, segment_use_t use)
{
    if (segment->bytes == 0 || segment->was_refused) {
        return NULL;
    }
    if (segment->base == NULL && !create(segment)) {
        return NULL;
    }
    segment_part_t part = {SEGMENT_ALIGNMENT, round_up(bytes, SEGMENT_ALIGNMENT)};
    int index = 0;
    for (; index < segment->parts.count; index++) {
        const segment_part_t *next = &segment->parts.items[index];
        if (part.offset + part.bytes <= next->offset) {
            break;
        }
        part.offset = next->offset + next->bytes;
    }
    const size_t end = use == FOR_PAIR ? segment->bytes : segment->bytes / 8 * 7;
    if (part.offset + part.bytes > end || !ARRAY_PUSH(segment->parts, part)) {
        return NULL;
    }
    segment_part_t *place = &segment->parts.items[index];
    memmove(place + 1, place, (size_t)(segment->parts.count - 1 - index) * sizeof part);
    *place = part;
    return segment->base + part.offset;
}

void segment_give_back(segment_t *segment, const void *part)
{
    const size_t offset = segment_offset(segment, part);
    int index;
    PARTITION_POINT(index, segment->parts.count, segment->parts.items[index].offset < offset);
    segment_part_t *place = &segment->parts.items[index];
    assert(index < segment->parts.count && place->offset == offset);
    memmove(place, place + 1, (size_t)(--segment->parts.count - index) * sizeof *place);
}

/*
 * Attaching takes as long as making a communicator, so idle segments stay. But those of spawned
 * jobs that have ended must not pile up.
 */
static void detach_idle(segment_t *own)
{
    for (int i = own->attachments.count - 1; i >= 0; i--) {
        attachment_t *attachment = &own->attachments.items[i];
        if (attachment->users == 0 && atomic_load(&header_of(attachment->base)->is_closed)) {
            (void)shmdt(attachment->base);
            *attachment = own->attachments.items[--own->attachments.count];
        }
    }
}

/* Under `ulimit -v`, the segments of a large node could take what the program needs. */
static bool has_address_space(const segment_t *own)
{
    struct rlimit limit;
    const size_t wanted = ((size_t)own->attachments.count + 2) * own->bytes;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
        return true;
    }
    return wanted <= limit.rlim_cur / 8 && address_space_can_spare(own->bytes);
}

const char *segment_attach(segment_t *own, segment_name_t peers)
{
    if (peers.nonce == 0) {
        return NULL;
    }
    ARRAY_FOR_EACH (known, own->attachments) {
        if (known->name.nonce == peers.nonce) {
            known->users++;
            return known->base;
        }
    }
    detach_idle(own);
    if (!has_address_space(own)) {
        LOG(VERBOSE_START,
            "a peer's shared memory would take too much of the limited address space");
        return NULL;
    }
    const char *base = shmat((int)peers.id, NULL, SHM_RDONLY);
    if (base == MAP_FAILED) {
        LOG(VERBOSE_START, "could not attach a peer's shared memory: %s", strerror(errno));
        return NULL;
    }
    if (header_of(base)->nonce != peers.nonce ||
        !ARRAY_PUSH(own->attachments, (attachment_t){peers, base, .users = 1})) {
        (void)shmdt(base); /* it fails only for an address that is not attached */
        return NULL;
    }
    return base;
}

void segment_detach(segment_t *own, const char *base)
{
    ARRAY_FOR_EACH (known, own->attachments) {
        known->users -= known->base == base;
        assert(known->users >= 0);
    }
}

void segment_close(segment_t *segment)
{
    ARRAY_FOR_EACH (attachment, segment->attachments) {
        (void)shmdt(attachment->base);
    }
    if (segment->base != NULL) {
        ((header_t *)segment->base)->is_closed = true;
        (void)shmdt(segment->base);
    }
    free(segment->parts.items);
    free(segment->attachments.items);
    *segment = (segment_t){0};
}
