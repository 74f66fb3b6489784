#include "errors/posted_calls.h"

#include <inttypes.h>

#include "errors/failure.h"
#include "errors/inbox.h"
#include "state/lock.h"
#include "wireup/locality.h"

/* The latest error that some rank has reported to the user, of those that break nothing. */
static error_record_t latest_reported(module_t *module)
{
    engine_lock();
    notices_poll();
    const error_record_t error = module->failure.lone;
    engine_unlock();
    return error;
}

bool check_earlier_roots(module_t *module, uint64_t number, int rank, unsigned theirs, unsigned own)
{
    if (theirs == 0 || own == 0) {
        return true;
    }
    const error_record_t reported = latest_reported(module);
    if (reported.number == number) {
        return fail_as_told(&reported); /* a faster peer has found the same */
    }
    if (reported.number >= MAX(number, 2) - 1) {
        return true; /* the earlier call has failed already */
    }
    return FAIL("in the short call before this one, %s passed root %u, rank %d passed root %u",
                describe_rank(module->comm, rank).text, theirs - 1, ompi_comm_rank(module->comm),
                own - 1);
}

static bool has_board(const module_t *module)
{
    return module->locality != NULL && locality_is_known(module->locality);
}

bool check_last_roots(module_t *module)
{
    if (!has_board(module) || module->locality->board->previous_root == 0) {
        return true;
    }
    const locality_t *locality = module->locality;
    const board_t *board = locality->board;
    const uint64_t turn = board->latest_turn;
    const slot_t *own = board_slot(board, locality->member, turn);
    for (int member = 0; member < board->member_count; member++) {
        const slot_t *slot = board_slot(board, member, turn);
        if (slot_stage(own, turn) != STAGE_NONE && slot_stage(slot, turn) != STAGE_NONE &&
            slot->label.heading.root_or_counts != own->label.heading.root_or_counts &&
            latest_reported(module).number < turn) {
            return FAIL("in call %" PRIu64 ", %s passed root %u, rank %d passed root %u", turn,
                        describe_rank(module->comm, locality_rank_of(locality, member)).text,
                        slot->label.heading.root_or_counts, ompi_comm_rank(module->comm),
                        own->label.heading.root_or_counts);
        }
    }
    return true;
}

bool check_for_short_twin(const module_t *module, const full_signature_t *signature)
{
    if (!has_board(module) || signature->number == 0) {
        return true;
    }
    const locality_t *locality = module->locality;
    const board_t *board = locality->board;
    /* A call that has a slot here checks its peers' itself. */
    if (slot_stage(board_slot(board, locality->member, signature->number), signature->number) !=
        STAGE_NONE) {
        return true;
    }
    for (int member = 0; member < board->member_count; member++) {
        const slot_t *slot = board_slot(board, member, signature->number);
        if (slot_stage(slot, signature->number) != STAGE_NONE &&
            !heading_agrees(module->comm, locality_rank_of(locality, member), &slot->label.heading,
                            &signature->arguments)) {
            return false;
        }
    }
    return true;
}
