! MPI_REAL16 and MPI_COMPLEX32 as the Fortran compiler has them, on three ranks.
program real16
  use mpi_f08
  implicit none
  real(16) :: total
  complex(16) :: product
  integer :: rank

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  total = rank + 1.5_16 + 2.0_16**(-100)
  product = cmplx(rank + 1, 1, 16)
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_REAL16, MPI_SUM, MPI_COMM_WORLD)
  call MPI_Allreduce(MPI_IN_PLACE, product, 1, MPI_COMPLEX32, MPI_PROD, MPI_COMM_WORLD)
  if (total /= 7.5_16 + 3 * 2.0_16**(-100)) error stop 'the sum is wrong'
  if (product /= cmplx(0, 10, 16)) error stop 'the product is wrong'
  call MPI_Finalize()
end program
