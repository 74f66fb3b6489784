/* Faults for planted.sh. The linker's --wrap puts each in the way of one of the component's calls.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
bool __real_operation_progress(void *operation);
bool __wrap_operation_progress(void *operation);
void __real_operation_start(void *operation);
void __wrap_operation_start(void *operation);

static __attribute__((noinline)) void planted_race(void)
{
    __attribute__((used)) static volatile unsigned turns;
    turns++;
}

static __attribute__((noinline, unused)) void planted_dropped_block(void)
{
    static _Thread_local void *volatile block;
    block = malloc(24);
    block = block != NULL ? NULL : block;
}

static __attribute__((noinline, unused)) void planted_kept_block(void)
{
    static void *volatile block;
    block = block != NULL ? block : malloc(24);
}

static __attribute__((noinline, unused)) void planted_string(void)
{
    static char *text;
    if (text == NULL && asprintf(&text, "%*s", 776, "") < 0) {
        abort();
    }
}

bool __wrap_operation_progress(void *operation)
{
    planted_race();
    return __real_operation_progress(operation);
}

void __wrap_operation_start(void *operation)
{
#ifdef __SANITIZE_ADDRESS__
    planted_dropped_block();
    planted_kept_block();
    planted_string();
#endif
    __real_operation_start(operation);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
