#include "state/lock.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool was_wanted;
static _Thread_local int depth;

void engine_lock(void)
{
    if (depth++ == 0) {
        atomic_store_explicit(&was_wanted, true, memory_order_relaxed);
        pthread_mutex_lock(&mutex);
    }
}

void engine_unlock(void)
{
    assert(depth > 0);
    if (--depth == 0) {
        pthread_mutex_unlock(&mutex);
    }
}

bool engine_try_lock(void)
{
    const bool locked = pthread_mutex_trylock(&mutex) == 0;
    depth += locked;
    return locked;
}

bool engine_try_lock_politely(void)
{
    return !atomic_exchange(&was_wanted, false) && engine_try_lock();
}

void engine_forget_lockers(void)
{
    atomic_store_explicit(&was_wanted, false, memory_order_relaxed);
}

bool engine_is_held(void)
{
    return depth > 0;
}
