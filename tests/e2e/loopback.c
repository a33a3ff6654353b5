// Preloaded into debuginfod, which otherwise listens on every interface.
#include <netinet/in.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, const struct sockaddr *addr, socklen_t len) {
    struct sockaddr_in6 either = {0};
    if (addr->sa_family != AF_INET && addr->sa_family != AF_INET6)
        return (int)syscall(SYS_bind, fd, addr, len);
    memcpy(&either, addr, len < sizeof either ? len : sizeof either);
    if (addr->sa_family == AF_INET) {
        ((struct sockaddr_in *)&either)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    } else { // ::ffff:127.0.0.1, which IPv4 clients reach.
        either.sin6_addr = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    }
    return (int)syscall(SYS_bind, fd, &either, len);
}
