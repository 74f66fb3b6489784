noinst_PROGRAMS += %D%/planning
%C%_planning_LDADD = libplan.la
EXTRA_DIST += %D%/network
