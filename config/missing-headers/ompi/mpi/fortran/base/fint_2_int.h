/* Debian omits this header, which ompi/op/op.h includes for one macro that gpuring never reaches.
 */
#ifndef OMPI_FINT_2_INT_H
#define OMPI_FINT_2_INT_H

#define OMPI_INT_2_FINT(value) ((MPI_Fint)(value))

#endif
