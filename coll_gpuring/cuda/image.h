#ifndef GPURING_CUDA_IMAGE_H
#define GPURING_CUDA_IMAGE_H

/* The fat binary made from kernels.cu, for cuModuleLoadData. */
extern const unsigned char kernels_image[];

#endif
