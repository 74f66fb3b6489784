/* Prints the messages in help-mpi-coll-gpuring.txt. */
#ifndef GPURING_HELP_H
#define GPURING_HELP_H

void help_find_file(void);

/* The arguments are those of the topic's format. */
void help_show(const char *topic, ...);

#endif
