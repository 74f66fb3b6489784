#include "verdicts.h"

#include <mpi.h>
#include <stdio.h>

#include "support/array.h"
#include "support/error.h"

static level_t worst;

verdict_t verdict_of(level_t level, string_t text, const char *remedy)
{
    return (verdict_t){level, text, string_of("%s", remedy)};
}

void *must_allocate(int count, size_t item_bytes)
{
    void *memory = allocate((size_t)count, item_bytes);
    if (memory == NULL) {
        fprintf(stderr, "gpuring-doctor: %s\n", error_cause());
        exit(EXIT_FAILURE);
    }
    return memory;
}

bool mpi_check(int status)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    return status == MPI_SUCCESS || (MPI_Error_string(status, text, &length), FAIL("%s", text));
}

void verdict_print(const char *subject, const verdict_t *verdict, const char *ranks)
{
    static const char *const levels[] = {[FINE] = "ok", [WARNING] = "warning", [FAULT] = "FAULT"};
    worst = MAX(worst, verdict->level);
    if (verdict->level == UNSAID) {
        return;
    }
    printf("%-8s %-10s %s%s\n", levels[verdict->level], subject, ranks, verdict->text.text);
    for (const char *line = verdict->remedy.text; *line != '\0';) {
        const int length = (int)strcspn(line, "\n");
        printf("%20s%.*s\n", "", length, line);
        line += length + (line[length] == '\n');
    }
    fflush(stdout);
}

string_t list_ranks(const bool *marked, int count)
{
    string_t list = {""};
    for (int first = 0, last; first < count; first = last + 1) {
        for (last = first; marked[first] && last + 1 < count && marked[last + 1];) {
            last++;
        }
        if (marked[first]) {
            string_list(&list, string_of(last > first ? "%d-%d" : "%d", first, last).text);
        }
    }
    return list;
}

static void print_alike(const char *subject, verdict_t *all, int ranks)
{
    bool *alike = must_allocate(ranks, sizeof *alike);
    for (int first = 0; first < ranks; first++) {
        const verdict_t verdict = all[first];
        int count = 0;
        for (int rank = 0; verdict.level != UNSAID && rank < ranks; rank++) {
            alike[rank] = all[rank].level == verdict.level &&
                          strcmp(all[rank].text.text, verdict.text.text) == 0;
            all[rank].level = alike[rank] ? UNSAID : all[rank].level;
            count += alike[rank];
        }
        const string_t who =
            string_of("rank%s %s: ", count > 1 ? "s" : "", list_ranks(alike, ranks).text);
        verdict_print(subject, &verdict, count < ranks ? who.text : "");
    }
    free(alike);
}

int own_rank(void)
{
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

int all_ranks(void)
{
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return ranks;
}

/* By point-to-point messages, which work whatever is wrong with gpuring. */
level_t verdict_share(const char *subject, verdict_t verdict)
{
    const int rank = own_rank();
    const int ranks = all_ranks();
    int level = verdict.level;
    if (rank > 0) {
        MPI_Sendrecv(&verdict, sizeof verdict, MPI_BYTE, 0, 0, &level, 1, MPI_INT, 0, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        verdict_t *all = must_allocate(ranks, sizeof *all);
        all[0] = verdict;
        for (int other = 1; other < ranks; other++) {
            MPI_Recv(&all[other], sizeof *all, MPI_BYTE, other, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
            level = MAX(level, (int)all[other].level);
        }
        print_alike(subject, all, ranks);
        for (int other = 1; other < ranks; other++) {
            MPI_Send(&level, 1, MPI_INT, other, 0, MPI_COMM_WORLD);
        }
        free(all);
    }
    worst = MAX(worst, (level_t)level);
    return level;
}

level_t worst_verdict(void)
{
    return worst;
}
