libengine_la_SOURCES += %D%/configuration.c %D%/configuration.h %D%/copy_guard.c %D%/copy_guard.h \
    %D%/disconnect.c %D%/disconnect.h %D%/envelope.h %D%/lease.c %D%/lease.h %D%/mapping.c \
    %D%/mapping.h %D%/message.h %D%/nics.c %D%/nics.h %D%/nonce.c %D%/nonce.h %D%/process_state.c \
    %D%/process_state.h %D%/protocol.c %D%/protocol.h %D%/registration.c %D%/registration.h \
    %D%/release.c %D%/release.h %D%/startup.c %D%/team.c %D%/team.h %D%/transfer.c %D%/transfer.h \
    %D%/ucx.c %D%/ucx.h %D%/worker.c %D%/worker.h
