libengine_la_SOURCES += %D%/fixed_pools.c %D%/fixed_pools.h %D%/flagged_pool.c %D%/flagged_pool.h \
    %D%/pool.c %D%/pool.h %D%/spares.c %D%/spares.h
