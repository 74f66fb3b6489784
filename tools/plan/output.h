/* The three things that gpuring-plan can show. */
#ifndef GPURING_PLAN_OUTPUT_H
#define GPURING_PLAN_OUTPUT_H

#include <stdio.h>

#include "simulation.h"

/* As "allreduce of 4 MiB on 8 ranks, 2 nodes". */
string_t describe_question(const question_t *question);

/* As "ring, 2 channels". */
string_t describe_schedule(const schedule_t *schedule);

/* The schedule that a job would use. */
choice_t choice_of_job(const question_t *question);

/* Of one rank, or if that is -1 the most of any. */
bool print_counts(const question_t *question, const choice_t *choice, int rank, int root,
                  int max_blocks);

void print_table(const question_t *question, const choice_t *chosen, bool by_schedule);
bool print_listing(const question_t *question, const choice_t *choice, int rank, int root);
void draw_timeline(FILE *svg, const question_t *question, const choice_t *choice,
                   const simulation_t *simulation);

#endif
