#include "sockets.h"

#include <glob.h>
#include <netinet/in.h>

#include "harness.h"

void for_each_connection(void (*visit)(const connection_t *, void *context), void *context)
{
    glob_t files;
    EXPECT(glob("/proc/self/fd/*", 0, NULL, &files) == 0, "cannot list the sockets");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const int file = (int)strtol(strrchr(files.gl_pathv[i], '/') + 1, NULL, 10);
        struct tcp_info tcp = {0};
        struct sockaddr_in own = {0};
        struct sockaddr_in peer = {0};
        if (getsockopt(file, IPPROTO_TCP, TCP_INFO, &tcp, &(socklen_t){sizeof tcp}) == 0 &&
            getsockname(file, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0 &&
            getpeername(file, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0) {
            visit(&(connection_t){ntohl(own.sin_addr.s_addr), ntohl(peer.sin_addr.s_addr), tcp},
                  context);
        }
    }
    globfree(&files);
}
