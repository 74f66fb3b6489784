#include "driver/backing.h"

#include "common/support.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#define FILE_NAME "gpuring-device-memory"

static int file;
static int process;
static uint64_t file_size; /* offsets are never reused, so a stale mapping shows nobody's data */
static uint64_t last_token;

/* This process as /proc numbers it, which in a PID namespace need not be getpid(). */
static int process_in_proc(void)
{
    char link[16] = "";
    uint64_t number;
    const bool known =
        readlink("/proc/self", link, sizeof link - 1) > 0 && parse_number(link, INT32_MAX, &number);
    return known ? (int)number : getpid();
}

CUresult backing_configure(void)
{
    process = process_in_proc();
    file = memfd_create(FILE_NAME, MFD_CLOEXEC);
    if (file < 0 || getrandom(&last_token, sizeof last_token, 0) != sizeof last_token) {
        complain("cannot create device memory: %s", strerror(errno));
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    return CUDA_SUCCESS;
}

/* Begins the page before an extent's bytes. */
typedef struct {
    uint64_t token;
    _Atomic uint64_t importers;
} header_t;

static header_t *header_of(char *bytes)
{
    return (header_t *)(bytes - PAGE_BYTES);
}

/* With the header's page. */
static size_t mapped_size(const extent_t *extent)
{
    return PAGE_BYTES + (extent->size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

static char *map(int descriptor, const extent_t *extent)
{
    char *start = mmap(NULL, mapped_size(extent), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
                       (off_t)extent->offset);
    return start == MAP_FAILED ? NULL : start + PAGE_BYTES;
}

char *backing_create(uint64_t size, extent_t *extent)
{
    *extent = (extent_t){++last_token, file_size, size, process, file};
    REQUIRE(ftruncate(file, (off_t)(file_size + mapped_size(extent))) == 0, NULL);
    file_size += mapped_size(extent);
    char *bytes = map(file, extent);
    if (bytes != NULL) {
        header_of(bytes)->token = extent->token;
    }
    return bytes;
}

/* The owner may be gone and its number reused, so look before opening. */
static int open_owners_file(const extent_t *extent)
{
    char path[64];
    char target[sizeof "/memfd:" FILE_NAME] = "";
    snprintf(path, sizeof path, "/proc/%d/fd/%d", extent->process, extent->descriptor);
    REQUIRE(readlink(path, target, sizeof target - 1) > 0, -1);
    REQUIRE(strcmp(target, "/memfd:" FILE_NAME) == 0, -1);
    return open(path, O_RDWR | O_CLOEXEC);
}

char *backing_open(const extent_t *extent)
{
    const int descriptor = open_owners_file(extent);
    REQUIRE(descriptor >= 0, NULL);
    uint64_t token;
    const bool live =
        pread(descriptor, &token, sizeof token, (off_t)extent->offset) == sizeof token &&
        token == extent->token;
    char *bytes = live ? map(descriptor, extent) : NULL;
    close(descriptor);
    if (bytes != NULL) {
        header_of(bytes)->importers++;
    }
    return bytes;
}

CUresult backing_alias(const extent_t *extent, char *place, size_t size)
{
    const void *bytes = mmap(place, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
                             (off_t)extent->offset + PAGE_BYTES);
    return bytes != MAP_FAILED ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

bool backing_revoke(char *bytes)
{
    header_of(bytes)->token = 0;
    return header_of(bytes)->importers == 0;
}

void backing_close(const extent_t *extent, char *bytes)
{
    if (!backing_is_own(extent)) {
        header_of(bytes)->importers--;
    }
    char *start = bytes - PAGE_BYTES;
    if ((backing_is_own(extent) && madvise(start, mapped_size(extent), MADV_REMOVE) != 0) ||
        munmap(start, mapped_size(extent)) != 0) {
        complain("cannot release device memory: %s", strerror(errno));
    }
}

bool backing_is_own(const extent_t *extent)
{
    return extent->process == process;
}

bool backing_is_live(const extent_t *extent, const char *bytes)
{
    return memcmp(bytes - PAGE_BYTES, &extent->token, sizeof extent->token) == 0;
}
