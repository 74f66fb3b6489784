! Each rank is a microphone. Together they find the spectrum of their summed signals, and which of
! them hears each frequency best. It is an ordinary MPI program that hands GPU buffers to blocking
! and nonblocking collectives, and checks the results against a serial run. To need no kernels, it
! does its own arithmetic on the host.
program spectrum
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use mpi_f08
  implicit none

  interface
    integer(c_int) function cudaGetDeviceCount(count) bind(c, name='cudaGetDeviceCount')
      import
      integer(c_int), intent(out) :: count
    end function
    integer(c_int) function cudaSetDevice(device) bind(c, name='cudaSetDevice')
      import
      integer(c_int), value :: device
    end function
    integer(c_int) function cudaMalloc(memory, bytes) bind(c, name='cudaMalloc')
      import
      type(c_ptr), intent(out) :: memory
      integer(c_size_t), value :: bytes
    end function
    integer(c_int) function cudaFree(memory) bind(c, name='cudaFree')
      import
      type(c_ptr), value :: memory
    end function
    integer(c_int) function cudaMemcpy(to, from, bytes, direction) bind(c, name='cudaMemcpy')
      import
      type(*) :: to(*), from(*)
      integer(c_size_t), value :: bytes
      integer(c_int), value :: direction
    end function
  end interface

  integer, parameter :: dp = kind(1d0), samples = 512, bins = samples / 2, levels = 128
  real(dp), parameter :: pi = acos(-1d0)

  type :: measurement
    complex :: amplitude(bins)
    real(dp) :: power(bins)
    real(dp) :: loudest(2, bins) ! a power, and the microphone that heard it
    logical :: clipped(samples)
    integer :: histogram(levels)
  end type

  ! Contiguous, so that the compiler never makes a temporary copy, which the host could not fill.
  complex, pointer, contiguous, asynchronous :: gpu_amplitude(:)
  real(dp), pointer, contiguous, asynchronous :: gpu_loudest(:, :)
  real(dp), pointer, contiguous :: gpu_window(:), gpu_power(:), gpu_total_power(:)
  logical, pointer, contiguous :: gpu_clipped(:)
  integer, pointer, contiguous :: gpu_histogram(:)

  type(measurement) :: own, combined
  real(dp) :: window(samples)
  integer :: rank, ranks, gpus, peak

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call check(cudaGetDeviceCount(gpus))
  call check(cudaSetDevice(mod(rank, gpus)))
  call allocate_on_gpu()

  if (rank == 0) call copy(gpu_window, hann_window(), samples * storage_size(window))
  call MPI_Bcast(gpu_window, samples, MPI_DOUBLE_PRECISION, 0, MPI_COMM_WORLD)
  call copy(window, gpu_window, samples * storage_size(window))

  own = measure(rank, window)
  call upload(own)
  call combine_on_gpu()
  call download(combined)
  call compare(combined, combined_serially())

  peak = maxloc(combined%power, 1)
  if (rank == 0) print '(i0, a, i0, a, i0, a)', ranks, ' microphones: the peak at ', peak, &
    ' cycles is loudest at number ', nint(combined%loudest(2, peak)), &
    ', and the results match a serial run'
  call free_on_gpu()
  call MPI_Finalize()

contains

  subroutine combine_on_gpu()
    type(MPI_Request) :: requests(2)
    call MPI_Iallreduce(MPI_IN_PLACE, gpu_amplitude, bins, MPI_COMPLEX, MPI_SUM, MPI_COMM_WORLD, &
                        requests(1))
    call MPI_Iallreduce(MPI_IN_PLACE, gpu_loudest, bins, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, &
                        MPI_COMM_WORLD, requests(2))
    call MPI_Allreduce(gpu_power, gpu_total_power, bins, MPI_DOUBLE_PRECISION, MPI_SUM, &
                       MPI_COMM_WORLD)
    call MPI_Allreduce(MPI_IN_PLACE, gpu_clipped, samples, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD)
    call MPI_Allreduce(MPI_IN_PLACE, gpu_histogram, levels, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call MPI_Waitall(size(requests), requests, MPI_STATUSES_IGNORE)
  end subroutine

  type(measurement) function combined_serially() result(total)
    type(measurement) :: next
    integer :: microphone, bin
    total = measure(0, hann_window())
    do microphone = 1, ranks - 1
      next = measure(microphone, hann_window())
      total%amplitude = total%amplitude + next%amplitude
      total%power = total%power + next%power
      total%clipped = total%clipped .or. next%clipped
      total%histogram = total%histogram + next%histogram
      do bin = 1, bins
        if (next%power(bin) > total%loudest(1, bin)) total%loudest(:, bin) = next%loudest(:, bin)
      end do
    end do
  end function

  subroutine compare(found, expected)
    type(measurement), intent(in) :: found, expected
    call require(all(abs(found%amplitude - expected%amplitude) <= 1e-6 * ranks), 'wrong amplitudes')
    call require(all(abs(found%power / expected%power - 1) <= 1d-12), 'wrong powers')
    call require(all(found%loudest == expected%loudest), 'wrong loudest microphones')
    call require(all(found%clipped .eqv. expected%clipped), 'wrong clipped samples')
    call require(all(found%histogram == expected%histogram), 'a wrong histogram')
  end subroutine

  function hann_window()
    real(dp) :: hann_window(samples)
    integer :: i
    hann_window = [(sin(pi * i / samples)**2, i=1, samples)]
  end function

  ! A microphone hears a tone that all share, and a chirp of its own.
  type(measurement) function measure(microphone, weights) result(heard)
    integer, intent(in) :: microphone
    real(dp), intent(in) :: weights(samples)
    real(dp) :: phase(samples), signal(samples)
    integer :: i
    phase = [(2 * pi * i / samples, i=1, samples)]
    signal = 0.6d0 * sin(40 * phase) + 0.4d0 * sin((microphone + 7) * phase**2)
    do i = 1, bins
      heard%amplitude(i) = cmplx(sum(weights * signal * exp(cmplx(0, -i * phase, dp))) / samples, &
                                 kind=kind(0.0))
    end do
    heard%power = abs(cmplx(heard%amplitude, kind=dp))**2
    heard%loudest(1, :) = heard%power
    heard%loudest(2, :) = microphone
    heard%clipped = abs(signal) > 0.9d0
    heard%histogram = [(count(ceiling((signal + 1) / 2 * levels) == i), i=1, levels)]
  end function

  subroutine upload(host)
    type(measurement), intent(in) :: host
    call copy(gpu_amplitude, host%amplitude, bins * storage_size(host%amplitude))
    call copy(gpu_power, host%power, bins * storage_size(host%power))
    call copy(gpu_loudest, host%loudest, 2 * bins * storage_size(host%loudest))
    call copy(gpu_clipped, host%clipped, samples * storage_size(host%clipped))
    call copy(gpu_histogram, host%histogram, levels * storage_size(host%histogram))
  end subroutine

  subroutine download(host)
    type(measurement), intent(out) :: host
    call copy(host%amplitude, gpu_amplitude, bins * storage_size(host%amplitude))
    call copy(host%power, gpu_total_power, bins * storage_size(host%power))
    call copy(host%loudest, gpu_loudest, 2 * bins * storage_size(host%loudest))
    call copy(host%clipped, gpu_clipped, samples * storage_size(host%clipped))
    call copy(host%histogram, gpu_histogram, levels * storage_size(host%histogram))
  end subroutine

  subroutine allocate_on_gpu()
    call c_f_pointer(gpu_memory(samples * storage_size(gpu_window)), gpu_window, [samples])
    call c_f_pointer(gpu_memory(bins * storage_size(gpu_amplitude)), gpu_amplitude, [bins])
    call c_f_pointer(gpu_memory(bins * storage_size(gpu_power)), gpu_power, [bins])
    call c_f_pointer(gpu_memory(bins * storage_size(gpu_total_power)), gpu_total_power, [bins])
    call c_f_pointer(gpu_memory(2 * bins * storage_size(gpu_loudest)), gpu_loudest, [2, bins])
    call c_f_pointer(gpu_memory(samples * storage_size(gpu_clipped)), gpu_clipped, [samples])
    call c_f_pointer(gpu_memory(levels * storage_size(gpu_histogram)), gpu_histogram, [levels])
  end subroutine

  subroutine free_on_gpu()
    call check(cudaFree(c_loc(gpu_window)))
    call check(cudaFree(c_loc(gpu_amplitude)))
    call check(cudaFree(c_loc(gpu_power)))
    call check(cudaFree(c_loc(gpu_total_power)))
    call check(cudaFree(c_loc(gpu_loudest)))
    call check(cudaFree(c_loc(gpu_clipped)))
    call check(cudaFree(c_loc(gpu_histogram)))
  end subroutine

  type(c_ptr) function gpu_memory(bits) result(memory)
    integer, intent(in) :: bits
    call check(cudaMalloc(memory, int(bits / 8, c_size_t)))
  end function

  subroutine copy(to, from, bits)
    type(*) :: to(*), from(*)
    integer, intent(in) :: bits
    integer(c_int), parameter :: cudaMemcpyDefault = 4
    call check(cudaMemcpy(to, from, int(bits / 8, c_size_t), cudaMemcpyDefault))
  end subroutine

  subroutine check(error)
    integer(c_int), intent(in) :: error
    character(32) :: text
    write (text, '(a, i0)') 'CUDA error ', error
    call require(error == 0, trim(text))
  end subroutine

  subroutine require(condition, complaint)
    logical, intent(in) :: condition
    character(*), intent(in) :: complaint
    if (condition) return
    write (error_unit, '(2a)') 'spectrum: ', complaint
    call MPI_Abort(MPI_COMM_WORLD, 1)
  end subroutine

end program
