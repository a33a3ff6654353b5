// hiredis connects and parses replies. The reads and writes are made here, for the sake of TLS.
#include "cache/redis_link.h"

#include <errno.h>
#include <openssl/err.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/waiting.h"

enum { TIMEOUT_MS = 250, SHORTEST_PAUSE_MS = 1000, LONGEST_PAUSE_MS = 4000 };
enum { PAUSE_FOR_EACH_MS_LOST = 8, MOST_MS_LOST = 2000 };

static void close_connection(cm_redis_link *link) {
    SSL_free(link->tls);
    redisFree(link->connection);
    link->tls = NULL;
    link->connection = NULL;
    link->commands.size = link->queued = link->unread = 0;
    link->is_to_replica = false;
}

void cm_redis_link_deinit(cm_redis_link *link) {
    link->config->failing -= link->pause_ms != 0;
    close_connection(link);
    cm_buf_deinit(&link->commands);
}

void cm_redis_link_fail(cm_redis_link *link, const char *cause) {
    if (!link->pause_ms)
        cm_log(CM_LOG_WARNING, "Redis at %s:%d failed, so work goes on without it: %s",
               link->host.name, link->host.port, cause);
    (*link->config->failures)++;
    link->config->failing += !link->pause_ms;
    link->pause_ms = CM_MIN(CM_MAX(link->pause_ms * 2, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    // However many servers hang, waiting for them takes a small share of the time.
    int64_t now = cm_clock_ms(), lost_ms = CM_MIN(now - link->began_at, MOST_MS_LOST);
    link->retry_at =
        now + CM_MAX(link->pause_ms, lost_ms * PAUSE_FOR_EACH_MS_LOST * link->config->failing);
    close_connection(link); // A late reply would answer the next request.
}

void cm_redis_link_succeed(cm_redis_link *link) {
    if (!link->pause_ms)
        return;
    cm_log(CM_LOG_INFO, "Redis at %s:%d is back", link->host.name, link->host.port);
    link->config->failing--;
    link->pause_ms = 0;
}

// Returns how many bytes moved, or 0 after a failure.
static size_t move_bytes(cm_redis_link *link, char *bytes, size_t size, bool is_sending) {
    int fd = link->connection->fd, most = (int)CM_MIN(size, INT32_MAX);
    ssize_t moved;
    cm_waiting_begin();
    do {
        errno = 0;
        if (link->tls) {
            ERR_clear_error();
            moved =
                is_sending ? SSL_write(link->tls, bytes, most) : SSL_read(link->tls, bytes, most);
        } else {
            moved = is_sending ? send(fd, bytes, size, MSG_NOSIGNAL) : recv(fd, bytes, size, 0);
        }
    } while (moved < 0 && errno == EINTR);
    cm_waiting_end();
    if (moved > 0)
        return (size_t)moved;
    int number = errno;
    const char *cause = link->tls ? cm_redis_tls_cause() : NULL;
    cm_redis_link_fail(link, number == EAGAIN ? "it did not answer in time"
                             : cause          ? cause
                             : number         ? strerror(number)
                                              : "it closed the connection");
    return 0;
}

bool cm_redis_link_send(cm_redis_link *link) {
    link->began_at = cm_clock_ms();
    for (size_t sent = 0; link->connection && sent < link->commands.size;) {
        if (sent && cm_clock_ms() > link->began_at + TIMEOUT_MS)
            cm_redis_link_fail(link, "it takes no more data");
        else
            sent += move_bytes(link, link->commands.data + sent, link->commands.size - sent, true);
    }
    link->unread += link->queued;
    link->commands.size = link->queued = 0;
    return link->connection != NULL;
}

redisReply *cm_redis_link_reply(cm_redis_link *link) {
    void *reply = NULL;
    while (link->connection) {
        redisReader *reader = link->connection->reader;
        if (redisReaderGetReply(reader, &reply) != REDIS_OK) {
            cm_redis_link_fail(link, reader->errstr);
            return NULL;
        }
        if (reply)
            break;
        char bytes[16384];
        link->began_at = cm_clock_ms();
        size_t size = move_bytes(link, bytes, sizeof bytes, false);
        if (size)
            redisReaderFeed(reader, bytes, size);
    }
    return reply;
}

void cm_redis_add_count(cm_buf *out, char type, size_t count) {
    cm_buf_add_char(out, type);
    cm_buf_add_decimal(out, count);
    cm_buf_add(out, "\r\n");
}

void cm_redis_add_word(cm_buf *out, cm_str word) {
    cm_redis_add_count(out, '$', word.size);
    cm_buf_add_str(out, word);
    cm_buf_add(out, "\r\n");
}

static bool run_command(cm_redis_link *link, size_t count, const char **words) {
    cm_redis_add_count(&link->commands, '*', count);
    for (size_t i = 0; i < count; i++)
        cm_redis_add_word(&link->commands, cm_str_of(words[i]));
    redisReply *reply = cm_redis_link_send(link) ? cm_redis_link_reply(link) : NULL;
    bool ok = reply && reply->type != REDIS_REPLY_ERROR;
    if (reply && !ok) // A server that does not know AUTH repeats its arguments.
        cm_redis_link_fail(link,
                           strcmp(words[0], "AUTH") == 0 ? "it refused the password" : reply->str);
    freeReplyObject(reply);
    return ok;
}

static bool log_in(cm_redis_link *link) {
    const cm_redis_address *address = &link->config->address;
    CM_SCOPED(cm_buf) database = {0};
    cm_buf_add_decimal(&database, address->database);
    bool has_user = address->user[0];
    const char *login[] = {"AUTH", has_user ? address->user : address->password, address->password};
    if (address->password[0] && !run_command(link, 2 + has_user, login))
        return false;
    return address->database
               ? run_command(link, 2, (const char *[]){"SELECT", cm_buf_cstr(&database)})
               : run_command(link, 1, (const char *[]){"PING"});
}

// The files are read anew after a failure, because certificates get replaced.
static bool start_tls(cm_redis_link *link, cm_error *err) {
    cm_redis_config *config = link->config;
    if (link->pause_ms) {
        SSL_CTX_free(config->tls);
        config->tls = NULL;
    }
    if (!config->tls)
        config->tls = cm_redis_tls_create(&config->address, err);
    if (config->tls)
        link->tls = cm_redis_tls_connect(config->tls, link->connection->fd, link->host.name,
                                         &config->address, err);
    return link->tls != NULL;
}

static void connect_to_host(cm_redis_link *link) {
    link->began_at = cm_clock_ms();
    struct timeval timeout = {.tv_usec = TIMEOUT_MS * 1000L};
    link->connection =
        cm_allocated(redisConnectWithTimeout(link->host.name, link->host.port, timeout));
    cm_error err;
    if (link->connection->err || redisSetTimeout(link->connection, timeout) != REDIS_OK)
        cm_redis_link_fail(link, link->connection->errstr);
    else if (link->config->address.has_tls && !start_tls(link, &err))
        cm_redis_link_fail(link, err.text);
}

bool cm_redis_link_open(cm_redis_link *link) {
    // A replica still answers reads, so it serves between the tries to find the primary.
    if (link->is_to_replica && !link->commands.size &&
        cm_clock_ms() >= link->opened_at + SHORTEST_PAUSE_MS)
        close_connection(link);
    if (link->connection || cm_clock_ms() < link->retry_at)
        return link->connection != NULL;
    cm_waiting_begin();
    connect_to_host(link);
    cm_waiting_end();
    link->opened_at = cm_clock_ms();
    return link->connection && log_in(link);
}
