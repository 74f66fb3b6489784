/* See threads_pthreads_mutex.h. */
#ifndef GPURING_STAND_IN_TSD_H
#define GPURING_STAND_IN_TSD_H

#include <pthread.h>

typedef pthread_key_t opal_tsd_key_t;

#define opal_tsd_get(key, value) (*(value) = pthread_getspecific(key))

#endif
