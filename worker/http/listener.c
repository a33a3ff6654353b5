#include "http/listener.h"

#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "http/listen_socket.h"
#include "process/lock.h"

enum {
    GRACE_MS = 100, // For a connection's thread to read what has come, or to write its answer.
    MOST_LEAD_MS = 15000,
    MOST_DROPPED = 16,
    OPEN_MS = 1000,
    RETRY_MS = 10,
    WARN_EVERY_MS = 10000,
};

struct cm_connection {
    cm_listener *listener;
    int fd;
    int64_t resumed_ms;
    int64_t progress_ms; // When a client at the least speed would have sent as much.
    bool is_paused, is_dropped;
    TAILQ_ENTRY(cm_connection) link;
};

struct cm_listener {
    cm_listener_config config;
    int fd, port;
    pthread_t thread;
    _Atomic bool is_stopping;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    TAILQ_HEAD(, cm_connection) active; // Oldest first.
    size_t active_count, dropped_count; // A dropped connection counts until its thread closes it.
    bool is_opening;
    int64_t next_warning_ms;
};

// The newer half has had no time to show progress, and is left out.
static cm_connection *find_slowest(const cm_listener *self) {
    cm_connection *slowest = NULL, *each = TAILQ_FIRST(&self->active);
    for (size_t i = 0; 2 * i < self->active_count; i++, each = TAILQ_NEXT(each, link))
        if (!each->is_paused && (!slowest || each->progress_ms < slowest->progress_ms))
            slowest = each;
    return slowest;
}

static void drop_slowest(cm_listener *self) {
    cm_connection *slowest = find_slowest(self);
    int64_t now_ms = cm_clock_ms();
    if (!slowest || now_ms < slowest->resumed_ms + GRACE_MS)
        return;
    shutdown(slowest->fd, SHUT_RDWR);
    slowest->is_dropped = true;
    TAILQ_REMOVE(&self->active, slowest, link);
    self->active_count--;
    self->dropped_count++;
    *cm_metrics_counter("Connections that gave way to new ones on a full server.",
                        "crashmill_connections_dropped_total") += 1;
    if (now_ms >= self->next_warning_ms) {
        cm_log(CM_LOG_WARNING, "all %zu connections on port %d are in use: closing the slowest",
               self->config.most_connections, self->port);
        self->next_warning_ms = now_ms + WARN_EVERY_MS;
    }
}

static bool make_room(cm_listener *self) {
    if (self->dropped_count >= MOST_DROPPED)
        return false;
    if (self->active_count >= self->config.most_connections)
        drop_slowest(self);
    return self->active_count < self->config.most_connections;
}

static void await_change(cm_listener *self) {
    int64_t end_ms = cm_clock_ms() + RETRY_MS;
    const struct timespec end = {end_ms / 1000, end_ms % 1000 * 1000000};
    pthread_cond_clockwait(&self->changed, &self->lock, CLOCK_MONOTONIC, &end);
}

// The next client stays in the kernel's queue until this one is counted.
static void admit(cm_listener *self, int fd) {
    pthread_mutex_lock(&self->lock);
    while (!make_room(self) && !self->is_stopping)
        await_change(self);
    self->is_opening = true;
    pthread_mutex_unlock(&self->lock);
    if (!self->config.serve(self->config.context, fd))
        return;
    CM_LOCK(&self->lock);
    for (int64_t end_ms = cm_clock_ms() + OPEN_MS; self->is_opening && cm_clock_ms() < end_ms;)
        await_change(self);
}

static void *accept_until_stopped(void *context) {
    cm_listener *self = context;
    while (!self->is_stopping) {
        int fd = accept4(self->fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd >= 0)
            admit(self, fd);
        else // Out of descriptors, perhaps.
            cm_clock_sleep_ms(RETRY_MS);
    }
    return NULL;
}

// A process has up to two listeners, and needs descriptors for Kafka, the store and uploads too.
static size_t claim_descriptors(void) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;
    return files.rlim_cur / 4;
}

cm_listener *cm_listener_create(const cm_listener_config *config, cm_error *err) {
    int port, fd = cm_listen(config->address, config->flag_name, &port, err);
    if (fd < 0)
        return NULL;
    cm_listener *self = cm_alloc(1, sizeof *self);
    *self = (cm_listener){.config = *config,
                          .fd = fd,
                          .port = port,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .changed = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&self->active);
    size_t descriptors = claim_descriptors();
    if (descriptors < config->most_connections) {
        self->config.most_connections = descriptors;
        cm_log(CM_LOG_INFO, "the limit on open files leaves --%s room for %zu connections",
               config->flag_name, descriptors);
    }
    return self;
}

void cm_listener_start(cm_listener *listener) {
    listener->thread = cm_thread_start(accept_until_stopped, listener);
}

void cm_listener_stop(cm_listener *listener) {
    listener->is_stopping = true;
    shutdown(listener->fd, SHUT_RDWR);
    pthread_join(listener->thread, NULL);
}

void cm_listener_destroy(cm_listener *listener) {
    if (!listener)
        return;
    pthread_mutex_lock(&listener->lock);
    while (listener->active_count || listener->dropped_count)
        await_change(listener);
    pthread_mutex_unlock(&listener->lock);
    close(listener->fd);
    free(listener);
}

int cm_listener_port(const cm_listener *listener) { return listener->port; }

size_t cm_listener_most_connections(const cm_listener *listener) {
    return listener->config.most_connections;
}

cm_connection *cm_connection_open(cm_listener *listener, int fd) {
    cm_connection *connection = cm_alloc(1, sizeof *connection);
    int64_t now_ms = cm_clock_ms();
    *connection = (cm_connection){listener, fd, .resumed_ms = now_ms, .progress_ms = now_ms};
    CM_LOCK(&listener->lock);
    TAILQ_INSERT_TAIL(&listener->active, connection, link);
    listener->active_count++;
    listener->is_opening = false;
    pthread_cond_signal(&listener->changed);
    return connection;
}

void cm_connection_close(cm_connection *connection) {
    cm_listener *listener = connection->listener;
    CM_LOCK(&listener->lock);
    if (connection->is_dropped) {
        listener->dropped_count--;
    } else {
        TAILQ_REMOVE(&listener->active, connection, link);
        listener->active_count--;
    }
    pthread_cond_signal(&listener->changed);
    free(connection);
}

void cm_connection_resume(cm_connection *connection) {
    CM_LOCK(&connection->listener->lock);
    connection->is_paused = false;
    connection->resumed_ms = cm_clock_ms();
    connection->progress_ms = CM_MAX(connection->progress_ms, connection->resumed_ms);
}

void cm_connection_advance(cm_connection *connection, size_t bytes) {
    int64_t earned_ms = (int64_t)(bytes * 1000 / CM_LEAST_BYTES_A_SECOND);
    int64_t most_ms = cm_clock_ms() + MOST_LEAD_MS;
    CM_LOCK(&connection->listener->lock);
    connection->progress_ms = CM_MIN(connection->progress_ms + earned_ms, most_ms);
}

bool cm_connection_pause(cm_connection *connection) {
    CM_LOCK(&connection->listener->lock);
    connection->is_paused = true;
    return !connection->is_dropped;
}
