noinst_PROGRAMS += %D%/planning
%C%_planning_LDADD = libplan.la
EXTRA_DIST += %D%/alternate %D%/communicators %D%/communicators.c %D%/compare \
    %D%/collective_time.c %D%/network %D%/overlap %D%/petsc %D%/ratios.awk \
    %D%/startup %D%/startup.c %D%/with_and_without.sh
