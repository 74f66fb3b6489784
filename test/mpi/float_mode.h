/* The floating-point modes that a program may have set when it calls MPI. */
#ifndef TEST_MPI_FLOAT_MODE_H
#define TEST_MPI_FLOAT_MODE_H

enum {
    FLUSH_TO_ZERO = 1, /* operands and results, as -ffast-math does */
    ROUND_UP = 2,
    ROUND_DOWN = 4, /* with the one before, towards zero */
    TRAP = 8,       /* on invalid operations, overflow and division by zero */
    FLOAT_MODES = 16
};

/* For this thread. */
void float_mode_set(unsigned mode);

/* Checks that the thread still has the mode that was set, and returns it to the default. */
void float_mode_check_and_reset(void);

#endif
