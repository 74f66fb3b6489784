libalgorithms_la_SOURCES += \
    %D%/algorithm.h %D%/assembly.c %D%/binomial.c %D%/bruck.c %D%/builder.c %D%/builder.h \
    %D%/chain.c %D%/collective.c %D%/collective.h %D%/composition.c %D%/composition.h %D%/cost.c \
    %D%/cost.h %D%/exchange.c %D%/exchange.h %D%/gather.c %D%/group.h %D%/hazards.c %D%/hazards.h \
    %D%/hierarchical.c %D%/lineup.c %D%/lineup.h %D%/lowering.c %D%/lowering.h %D%/mesh.c \
    %D%/pairwise.c %D%/pipeline.c %D%/pipelining.c %D%/pipelining.h \
    %D%/plan.c %D%/plan.h %D%/planner.c %D%/planner.h %D%/registry.c \
    %D%/rhd.c %D%/ring.c %D%/rules.c %D%/rules.h %D%/schedule.c %D%/schedule.h %D%/selection.c \
    %D%/selection.h %D%/stage.c %D%/stage.h %D%/strips.c %D%/strips.h %D%/tiling.c %D%/tiling.h \
    %D%/topology.c %D%/topology.h %D%/tree.c
