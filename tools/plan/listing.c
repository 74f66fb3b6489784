#include "output.h"

enum {
    MOST_RUNS_SHOWN = 6
};

static const char *const buffer_names[] = {"input", "output", "scratch", "spare"};

typedef struct {
    const plan_t *plan;
    tiling_t tiling;
} view_t;

typedef struct {
    uint8_t buffer;
    size_t begin, end;
} run_t;

/*
 * In bytes of the whole vector, of which each buffer holds all or a part. An exchange has no one
 * vector, so its scratch counts along the axis.
 */
static size_t block_begin(const view_t *view, buffer_t buffer, int block)
{
    const bool along_axis = buffer >= BUFFER_SCRATCH && view->plan->blocks > view->plan->ranks;
    return tiling_offset_in(&view->tiling, BUFFER_INPUT,
                            along_axis ? block : view->plan->block_owner[block]);
}

static void print_span(const view_t *view, const op_t *op, bool source)
{
    run_t runs[MOST_RUNS_SHOWN] = {{0}};
    int count = 0;
    run_t last = {0};
    for (int i = 0; i < op->pieces.count; i++) {
        const piece_t piece = view->plan->pieces[op->pieces.first + i];
        for (range_t range = piece.range; range.begin < range.end;) {
            const extent_t extent = tiling_take(&view->tiling, view->plan, 0, &range);
            const uint8_t buffer = source ? piece.from : piece.to;
            const size_t begin = block_begin(view, buffer, extent.block) + extent.offset;
            const run_t run = {buffer, begin, begin + extent.bytes};
            if (extent.bytes == 0) {
                continue;
            }
            const bool continues = count > 0 && last.buffer == run.buffer && last.end == run.begin;
            last = (run_t){run.buffer, continues ? last.begin : run.begin, run.end};
            count += !continues;
            if (count <= MOST_RUNS_SHOWN) {
                runs[count - 1] = last;
            }
        }
    }
    for (int i = 0; i < MIN(count, MOST_RUNS_SHOWN); i++) {
        printf("%s%s[%zu:%zu]", i > 0 ? "+" : "", buffer_names[runs[i].buffer], runs[i].begin,
               runs[i].end);
    }
    if (count > MOST_RUNS_SHOWN) {
        printf("+(%d more)", count - MOST_RUNS_SHOWN);
    } else if (count == 0) {
        printf("nothing");
    }
}

static void print_op(const view_t *view, const op_t *op)
{
    const edge_t *edges = &view->plan->edges[op->edges.first];
    const bool carries = plan_is_forward(view->plan, op);
    printf("%4d  %s ", op->step, op->kind == OP_OFFER ? "offer  " : "combine");
    print_span(view, op, false);
    if (op->kind == OP_OFFER) {
        printf(" to rank %d", edges[0].peer);
    } else if (carries) {
        printf(" stays (packed if need be)");
    }
    for (int i = 0; op->kind == OP_COMBINE && !carries && i < op->edges.count; i++) {
        printf(i == 0 ? " = " : ", ");
        if (edges[i].peer == PEER_SELF) {
            print_span(view, op, true);
        } else {
            printf("rank %d", edges[i].peer);
        }
    }
    putchar('\n');
}

bool print_listing(const question_t *question, const choice_t *choice, int rank, int root)
{
    plan_t *plan = plan_for(question, choice, rank, root);
    if (plan == NULL) {
        return false;
    }
    const view_t view = {plan, tiling_for(question, choice, plan)};
    printf("%s, by %s\nrank %d's plan, with the bytes of the vector that tile 1 of %zu covers\n\n",
           describe_question(question).text, describe_schedule(&choice->schedule).text, rank,
           view.tiling.tiles);
    printf("step\n");
    for (int i = 0; i < plan->step_starts[plan->steps.count]; i++) {
        print_op(&view, &plan->ops[plan->by_step[i]]);
        FOR_EACH_OFFER (offer, plan, plan->by_step[i]) {
            print_op(&view, &plan->ops[offer]);
        }
    }
    putchar('\n');
    plan_destroy(plan);
    return true;
}
