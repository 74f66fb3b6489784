check_PROGRAMS += %D%/property
%C%_property_SOURCES = %D%/main.c %D%/random.h \
    %D%/call.c %D%/call.h %D%/communicators.c %D%/communicators.h \
    %D%/datatypes.c %D%/datatypes.h %D%/draw.c %D%/draw.h \
    %D%/elements.c %D%/elements.h %D%/exclusions.c %D%/exclusions.h \
    %D%/failure.c %D%/failure.h %D%/functions.c %D%/functions.h \
    %D%/mistakes.c %D%/mistakes.h %D%/operand.c %D%/operand.h %D%/operators.c %D%/operators.h \
    %D%/reference.c %D%/reference.h %D%/soak.c %D%/soak.h \
    %D%/user_operator.c %D%/user_operator.h
%C%_property_CPPFLAGS = $(MPI_TEST_CPPFLAGS)
%C%_property_LDADD = $(MPI_TEST_LIBS)
