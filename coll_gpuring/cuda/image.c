#include "cuda/image.h"

__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        ".globl kernels_image\n"
        ".hidden kernels_image\n"
        "kernels_image:\n"
        ".incbin \"coll_gpuring/cuda/kernels.fatbin\"\n"
        ".popsection\n");
