#include "http/listen_socket.h"

#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#include "base/host.h"
#include "base/memory.h"

static int port_of(int fd) {
    struct sockaddr_in6 bound = {0}; // An IPv4 address keeps its port at the same place.
    getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound});
    return ntohs(bound.sin6_port);
}

int cm_listen(const char *address, const char *flag_name, int *port, cm_error *err) {
    cm_host host = {.port = -1};
    if (!cm_host_parse(cm_str_of(address), &host) || host.port < 0) {
        cm_error_set(err, CM_USAGE, "--%s takes HOST:PORT, not '%s'", flag_name, address);
        return -1;
    }
    char service[8];
    snprintf(service, sizeof service, "%hu", (unsigned short)host.port);
    struct addrinfo *found;
    bool is_loopback = !host.name[0] || strcmp(host.name, "localhost") == 0;
    int status = getaddrinfo(is_loopback ? "127.0.0.1" : host.name, service,
                             &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0) {
        cm_error_set(err, CM_UNAVAILABLE, "cannot listen on %s: %s", address, gai_strerror(status));
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool ok = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
              bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
    if (ok)
        *port = port_of(fd);
    else
        cm_error_set(err, CM_UNAVAILABLE, "cannot listen on %s: %m", address);
    freeaddrinfo(found);
    if (!ok && fd >= 0)
        close(fd);
    return ok ? fd : -1;
}

char *cm_listen_url(const char *scheme, const char *address, int port) {
    cm_host host = {0};
    cm_host_parse(cm_str_of(address), &host);
    if (strchr(host.name, ':'))
        return cm_format("%s://[%s]:%d", scheme, strcmp(host.name, "::") != 0 ? host.name : "::1",
                         port);
    bool is_named = *host.name && strcmp(host.name, "0.0.0.0") != 0;
    return cm_format("%s://%s:%d", scheme, is_named ? host.name : "127.0.0.1", port);
}
