#include "comm/roll_call.h"

#include "comm/state.h"
#include "settings/current.h"

bool roll_call_begin(module_t *module, const claim_t *claim)
{
    roll_call_t *roll_call = &module->roll_call;
    const int size = ompi_comm_size(module->comm);
    const bool possible =
        module->identity != 0 && claim->number != 0 && roll_call->is_silent == NULL;
    bool *marks = possible ? calloc(2 * (size_t)size, sizeof *marks) : NULL;
    if (marks == NULL) {
        return false;
    }
    *roll_call =
        (roll_call_t){*claim, roll_call->asked_about, marks, marks + size, size - 1, *claim, {""}};
    for (int rank = 0; rank < size; rank++) {
        roll_call->is_silent[rank] = rank != ompi_comm_rank(module->comm);
        if (roll_call->is_silent[rank]) {
            notice_send(module, rank, (notice_t){.kind = NOTICE_QUESTION, .number = claim->number});
        }
    }
    return true;
}

void roll_call_answer(module_t *module, const notice_t *question)
{
    roll_call_t *roll_call = &module->roll_call;
    /* Of ranks that ask at the same time, the lowest goes on. */
    if (roll_call->is_silent == NULL || question->rank < ompi_comm_rank(module->comm)) {
        roll_call->asked_about = question->number;
    }
    notice_t answer = {.kind = NOTICE_ANSWER,
                       .number = question->number,
                       .calls = __atomic_load_n(&module->calls, __ATOMIC_RELAXED),
                       .claim = roll_call->waiting};
    answer.claim.settings = settings.fingerprints;
    notice_send(module, question->rank, answer);
}

void roll_call_take_answer(module_t *module, const notice_t *answer)
{
    roll_call_t *roll_call = &module->roll_call;
    if (roll_call->is_silent == NULL || answer->number != roll_call->claim.number) {
        return;
    }
    roll_call->unanswered -= roll_call->is_silent[answer->rank];
    roll_call->is_silent[answer->rank] = false;
    roll_call->is_absent[answer->rank] = answer->calls < answer->number;
    if (roll_call->mismatch.text[0] == '\0' &&
        !claims_agree(module->comm, answer->rank, &answer->claim, ompi_comm_rank(module->comm),
                      &roll_call->claim)) {
        roll_call->mismatch = phrase_of("%s", error_cause());
    }
}

phrase_t roll_call_end(module_t *module)
{
    roll_call_t *roll_call = &module->roll_call;
    const phrase_t absent = describe_ranks(module->comm, roll_call->is_absent);
    const phrase_t silent = describe_ranks(module->comm, roll_call->is_silent);
    free(roll_call->is_silent);
    roll_call->is_silent = roll_call->is_absent = NULL;

    phrase_t finding = roll_call->mismatch;
    if (absent.text[0] != '\0') {
        phrase_add_clause(&finding, phrase_of("%s never arrived", absent.text).text);
    }
    if (silent.text[0] != '\0') {
        phrase_add_clause(&finding,
                          phrase_of("%s never arrived, or cannot answer", silent.text).text);
    }
    return finding.text[0] != '\0' ? finding : phrase_of("all ranks have arrived");
}
