libalgorithms_la_SOURCES += \
    %D%/algorithm.h %D%/assembly.c %D%/binomial.c %D%/bruck.c %D%/chain.c %D%/composition.c \
    %D%/composition.h %D%/exchange.c %D%/exchange.h %D%/gather.c %D%/group.h %D%/hierarchical.c \
    %D%/irregular.c %D%/irregular.h %D%/scan.c \
    %D%/mesh.c %D%/one_launch.c %D%/one_launch.h %D%/pairwise.c %D%/pipeline.c %D%/registry.c \
    %D%/rhd.c %D%/ring.c %D%/schedule.c \
    %D%/schedule.h %D%/stage.c %D%/stage.h %D%/tree.c \
    %D%/plan/builder.c %D%/plan/builder.h %D%/plan/collective.c %D%/plan/collective.h \
    %D%/plan/hazards.c %D%/plan/hazards.h %D%/plan/lineup.c %D%/plan/lineup.h %D%/plan/lowering.c \
    %D%/plan/lowering.h %D%/plan/pipelining.c %D%/plan/pipelining.h %D%/plan/plan.c \
    %D%/plan/plan.h %D%/plan/strips.c %D%/plan/strips.h %D%/plan/tiling.c %D%/plan/tiling.h \
    %D%/select/cost.c %D%/select/cost.h %D%/select/planner.c %D%/select/planner.h \
    %D%/select/rules.c %D%/select/rules.h %D%/select/selection.c %D%/select/selection.h \
    %D%/select/topology.c %D%/select/topology.h
