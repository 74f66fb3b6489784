#include "cuda/recording.h"

#include "cuda/command.h"

bool recording_queue(const recording_t *recording, program_stream_t stream)
{
    ARRAY_FOR_EACH (command, recording->commands) {
        if (!command_issue(command, (CUstream)stream)) {
            return false;
        }
    }
    return true;
}

int recording_length(const recording_t *recording)
{
    return recording->commands.count;
}

void recording_destroy(recording_t *recording)
{
    if (recording != NULL) {
        commands_drop(&recording->commands);
        free(recording->commands.items);
        free(recording);
    }
}
