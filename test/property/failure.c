#include "failure.h"

#include <execinfo.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 30
};

/* Written in advance, since a signal handler may not format. */
static char notes[4096];

__attribute__((format(printf, 1, 2))) static void note(const char *format, ...)
{
    const size_t used = strlen(notes);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(notes + used, sizeof notes - used, format, arguments);
    va_end(arguments);
}

static void say(const char *text)
{
    const ssize_t written = write(STDERR_FILENO, text, strlen(text));
    (void)written;
}

static void say_notes(void)
{
    say(notes);
}

static void on_signal(int number)
{
    say(number == SIGALRM ? "a draw hangs\n" : "a draw crashes\n");
    say_notes();
    void *frames[16];
    backtrace_symbols_fd(frames, backtrace(frames, COUNT_OF(frames)), STDERR_FILENO);
    _exit(1);
}

static void on_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(*code, text, &length);
    give_up(__FILE__, __LINE__, "%s", text);
}

void failure_watch(void)
{
    const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT, SIGALRM};
    const struct sigaction action = {.sa_handler = on_signal};
    for (int i = 0; i < COUNT_OF(signals); i++) {
        sigaction(signals[i], &action, NULL);
    }
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
    explain_failure = say_notes;
}

static void note_set(const char *title, unsigned set, const char *const *names)
{
    note("%s", title);
    for (int i = 0; set >> i != 0; i++) {
        if (set >> i & 1) {
            note(" %s", names[i]);
        }
    }
}

static void note_draw(const draw_t *draw)
{
    const char *const forms[] = {"blocking", "nonblocking", "persistent"};
    note("seed %" PRIu64 ": %s %s on %s%s, %d/%d x %s, %s", draw->seed, forms[draw->form],
         row_of(draw)->name, is_fresh(draw->comm) ? "fresh " : "", comm_kind_names[draw->comm.kind],
         draw->lengths[0], draw->lengths[1], draw->element->name, operators[draw->op].name);
    note("%s%s%s%s%s%s", draw->in_place ? ", in place" : "",
         draw->empty_types ? ", empty types" : "", draw->bottom ? ", MPI_BOTTOM" : "",
         draw->nulls ? ", null arguments" : "",
         draw->frees_handles ? ", frees types and operator" : "",
         draw->frees_comm ? ", frees communicator" : "");
    note("%s%s", draw->has_specials ? ", NaNs and infinities" : "",
         draw->has_subnormals ? ", subnormals" : "");
    note_set("; layouts", draw->layouts, layout_names);
    note_set("; memory", draw->memories, memory_names);
    note("\n");
}

void failure_note_draws(const call_t *calls, int count)
{
    notes[0] = '\0';
    note("repeat: make check TESTS=test/property/property.sh GPURING_TEST_SEED=%" PRIu64
         " GPURING_TEST_DRAWS=%d\n",
         calls[0].draw.seed, count);
    for (int i = 0; i < count; i++) {
        note_draw(&calls[i].draw);
    }
    alarm(PATIENCE_SECONDS);
}

static void note_operand(const char *title, const operand_t *operand, const contents_t *contents)
{
    const datatype_t *type = &operand->types[0];
    note("; %s%s: %zu %s bytes%s%s in %d blocks, the first %d x %s(%s) of %d",
         contents->is_significant ? "" : "insignificant ", title, operand->buffer.bytes,
         memory_names[operand->buffer.memory], operand->on_second_gpu ? " on a second GPU" : "",
         operand->address == MPI_BOTTOM ? " at MPI_BOTTOM" : "", operand->block_count,
         operand->counts[0], layout_names[type->layout], layout_names[type->inner_layout],
         type->length);
}

void failure_note_buffers(const call_t *call)
{
    const view_t view = view_of(call->draw.comm);
    note("  %" PRIu64 " on rank %d, which is %d of %d, root %d", call->draw.seed, world_rank,
         view.rank, view.local.size, call->role.root);
    note_operand("input", &call->input, &call->role.input);
    note_operand("output", &call->output, &call->role.after);
    note("\n");
}
