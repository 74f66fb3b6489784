#include "cuda/command.h"

#include "cuda/driver.h"

bool command_issue(const command_t *command, CUstream stream)
{
    if (command->kernel != NULL) {
        const geometry_t geometry = command->geometry;
        void *arguments[] = {(void *)command->from};
        return CUDA(cuLaunchKernel, command->kernel, geometry.width, geometry.height, 1,
                    geometry.threads, 1, 1, 0, stream, arguments, NULL);
    }
    const CUdeviceptr to = (CUdeviceptr)command->to;
    const CUdeviceptr from = (CUdeviceptr)command->from;
    if (command->to_context != NULL) {
        return CUDA(cuMemcpyPeerAsync, to, command->to_context, from, command->from_context,
                    command->bytes, stream);
    }
    return CUDA(cuMemcpyAsync, to, from, command->bytes, stream);
}

bool commands_keep(commands_t *commands, command_t command)
{
    void *argument = NULL;
    if (command.kernel != NULL) {
        argument = allocate(1, command.bytes);
        if (argument == NULL) {
            return false;
        }
        command.from = memcpy(argument, command.from, command.bytes);
    }
    if (!ARRAY_PUSH(*commands, command)) {
        free(argument);
        return false;
    }
    return true;
}

void commands_drop(commands_t *commands)
{
    ARRAY_FOR_EACH (command, *commands) {
        if (command->kernel != NULL) {
            free((void *)command->from);
        }
    }
    commands->count = 0;
}
