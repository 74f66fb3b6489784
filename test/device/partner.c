#include "partner.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

partner_t partner_start(const char *role, const char *argument, CUdeviceptr buffer)
{
    int down[2];
    int up[2];
    CUipcMemHandle handle;
    OK(cuIpcGetMemHandle(&handle, buffer));
    OK(pipe2(down, O_CLOEXEC));
    OK(pipe2(up, O_CLOEXEC));
    partner_t partner = {.from = up[0], .to = down[1]};
    EXPECT(sizeof handle, write(partner.to, &handle, sizeof handle));

    char *arguments[] = {"/proc/self/exe", (char *)role, (char *)argument, NULL};
    posix_spawn_file_actions_t actions;
    OK(posix_spawn_file_actions_init(&actions));
    OK(posix_spawn_file_actions_adddup2(&actions, down[0], STDIN_FILENO));
    OK(posix_spawn_file_actions_adddup2(&actions, up[1], STDOUT_FILENO));
    OK(posix_spawn(&partner.process, arguments[0], &actions, NULL, arguments, environ));
    OK(posix_spawn_file_actions_destroy(&actions));
    OK(close(down[0]));
    OK(close(up[1]));
    return partner;
}

void partner_finish(partner_t partner)
{
    int status;
    OK(close(partner.to));
    EXPECT(partner.process, waitpid(partner.process, &status, 0));
    OK(close(partner.from));
    OK(status);
}

partner_t partner_join(CUipcMemHandle *handle)
{
    const partner_t test = {.from = STDIN_FILENO, .to = STDOUT_FILENO};
    EXPECT(sizeof *handle, read(test.from, handle, sizeof *handle));
    return test;
}

CUdeviceptr open_handle(CUipcMemHandle handle)
{
    CUdeviceptr mapped;
    OK(cuIpcOpenMemHandle(&mapped, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    return mapped;
}

void partner_signal(partner_t partner)
{
    EXPECT(1, write(partner.to, "", 1));
}

/* A role's alarm bounds this wait: its end closes the pipe. */
void partner_await(partner_t partner)
{
    char signal;
    EXPECT(1, read(partner.from, &signal, 1));
    EXPECT('\0', signal);
}

void expect_kernel_reads(CUfunction copy, CUdeviceptr buffer, size_t bytes, unsigned char value)
{
    const CUdeviceptr seen = new_device_buffer(bytes, (unsigned char)~value);
    OK(launch_copy(copy, seen, buffer, bytes, NULL));
    expect_device_bytes(seen, bytes, value);
}
