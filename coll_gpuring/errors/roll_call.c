#include "errors/roll_call.h"

#include <assert.h>
#include <math.h>

#include "settings/current.h"
#include "support/clock.h"

bool roll_call_begin(module_t *module, const full_signature_t *signature)
{
    assert(module->attendance.under_way == NULL);
    if (module->identity == 0 || signature->number == 0 || fault_tolerance_is_on()) {
        return false;
    }
    const int size = ompi_comm_size(module->comm);
    roll_call_t *roll_call = calloc(1, sizeof *roll_call + 2 * (size_t)size * sizeof(bool));
    if (roll_call == NULL) {
        return false;
    }
    *roll_call = (roll_call_t){
        *signature, size - 1, {.quiet_seconds = INFINITY}, roll_call->is_silent + size};
    for (int rank = 0; rank < size; rank++) {
        roll_call->is_silent[rank] = rank != ompi_comm_rank(module->comm);
    }
    module->attendance.under_way = roll_call;
    notice_send_to_all(module, (notice_t){.kind = NOTICE_QUESTION, .number = signature->number});
    return true;
}

void roll_call_answer(module_t *module, const notice_t *question)
{
    attendance_t *attendance = &module->attendance;
    /* Of ranks that ask at the same time, the lowest goes on. */
    if (attendance->under_way == NULL) {
        attendance->last_asked = clock_coarse_seconds();
    } else if (question->rank < ompi_comm_rank(module->comm)) {
        attendance->last_asked = clock_coarse_seconds();
        attendance->under_way->result.is_second = true;
    }
    notice_t answer = {.kind = NOTICE_ANSWER,
                       .number = question->number,
                       .calls = __atomic_load_n(&module->calls, __ATOMIC_RELAXED),
                       .quiet_seconds = clock_coarse_seconds() - module->last_progress,
                       .signature = attendance->waiting};
    answer.signature.settings = settings.fingerprints;
    notice_send(module, question->rank, answer);
}

void roll_call_take_answer(module_t *module, const notice_t *answer)
{
    roll_call_t *roll_call = module->attendance.under_way;
    if (roll_call == NULL || answer->number != roll_call->signature.number) {
        return;
    }
    roll_call->unanswered -= roll_call->is_silent[answer->rank];
    roll_call->is_silent[answer->rank] = false;
    roll_call->is_absent[answer->rank] = answer->calls < answer->number;
    roll_call_result_t *result = &roll_call->result;
    result->quiet_seconds = MIN(result->quiet_seconds, answer->quiet_seconds);
    if (result->trouble.text[0] == '\0' &&
        !full_signatures_agree(module->comm, answer->rank, &answer->signature,
                               ompi_comm_rank(module->comm), &roll_call->signature)) {
        result->trouble = string_of("%s", error_cause());
    }
}

roll_call_result_t roll_call_end(module_t *module)
{
    roll_call_t *roll_call = module->attendance.under_way;
    assert(roll_call != NULL);
    const string_t absent = describe_ranks(module->comm, roll_call->is_absent);
    const string_t silent = describe_ranks(module->comm, roll_call->is_silent);
    roll_call_result_t result = roll_call->result;
    free(roll_call);
    module->attendance.under_way = NULL;
    if (absent.text[0] != '\0') {
        string_add_clause(&result.trouble, string_of("%s never arrived", absent.text).text);
    }
    if (silent.text[0] != '\0') {
        string_add_clause(&result.trouble,
                          string_of("%s never arrived, or cannot answer", silent.text).text);
    }
    return result;
}
