#include "http/deadlines.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "http/listener.h"
#include "process/lock.h"

enum { TICK_MS = 100, REPLY_MS = 2000, CLOSING_MS = 10000, MOST_CLOSING = 256 };

typedef enum { READING, REFUSING, ANSWERING, IDLE, CUT_OFF } connection_phase;

struct cm_deadline {
    cm_http_deadlines *all;
    int fd;
    connection_phase phase;
    int64_t end_ms;
    bool wants_timeout_reply, may_have_input;
    cm_str refusal;
    LIST_ENTRY(cm_deadline) link;
};

typedef struct {
    int fd;
    int64_t end_ms;
} closing_socket;

struct cm_http_deadlines {
    cm_http_deadlines_config config;
    pthread_t thread;
    _Atomic bool is_stopping;
    pthread_mutex_t lock;
    LIST_HEAD(, cm_deadline) open;
    closing_socket closing[MOST_CLOSING];
    size_t closing_count;
};

static bool has_sent_anything(int fd) {
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_bytes_received > 0;
}

// A client that has not spoken yet would take a reply for the answer to what it sends next.
static cm_str last_reply(const cm_deadline *late) {
    if (late->all->config.is_tls)
        return (cm_str){0};
    if (late->phase == REFUSING)
        return late->refusal;
    if (late->phase == READING && late->wants_timeout_reply && has_sent_anything(late->fd))
        return late->all->config.timeout_reply;
    return (cm_str){0};
}

// The client gets a moment to read a reply. Only then is the connection's thread woken.
static void expire(cm_deadline *late) {
    cm_str reply = last_reply(late);
    if (late->phase == READING && late->all->config.timeouts)
        *late->all->config.timeouts += 1;
    if (reply.size) {
        send(late->fd, reply.data, reply.size, MSG_DONTWAIT | MSG_NOSIGNAL);
        late->may_have_input = true;
    }
    shutdown(late->fd, reply.size ? SHUT_WR : SHUT_RDWR);
    late->end_ms = reply.size ? cm_clock_ms() + REPLY_MS : INT64_MAX;
    late->phase = CUT_OFF;
}

static bool discard_input(const closing_socket *each) {
    char unread[64 * 1024];
    // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): it does not wait.
    ssize_t got = recv(each->fd, unread, sizeof unread, MSG_DONTWAIT);
    return (got > 0 || (got < 0 && errno == EAGAIN)) && cm_clock_ms() < each->end_ms;
}

static void *check_until_stopped(void *context) {
    cm_http_deadlines *self = context;
    for (int64_t checked_ms = 0; !self->is_stopping;) {
        struct pollfd waited[MOST_CLOSING];
        size_t kept = 0;
        int64_t now_ms = cm_clock_ms();
        pthread_mutex_lock(&self->lock);
        if (now_ms - checked_ms >= TICK_MS) {
            checked_ms = now_ms;
            for (cm_deadline *each = LIST_FIRST(&self->open); each; each = LIST_NEXT(each, link))
                if (now_ms >= each->end_ms)
                    expire(each);
        }
        for (size_t i = 0; i < self->closing_count; i++) {
            closing_socket each = self->closing[i];
            if (discard_input(&each)) {
                waited[kept] = (struct pollfd){each.fd, POLLIN, 0};
                self->closing[kept++] = each;
            } else {
                close(each.fd);
            }
        }
        self->closing_count = kept;
        pthread_mutex_unlock(&self->lock);
        poll(waited, kept, TICK_MS);
    }
    return NULL;
}

cm_http_deadlines *cm_http_deadlines_create(const cm_http_deadlines_config *config) {
    cm_http_deadlines *self = cm_alloc(1, sizeof *self);
    *self = (cm_http_deadlines){.config = *config, .lock = PTHREAD_MUTEX_INITIALIZER};
    self->config.most_closing = CM_MIN(config->most_closing, MOST_CLOSING);
    self->thread = cm_thread_start(check_until_stopped, self);
    return self;
}

void cm_http_deadlines_destroy(cm_http_deadlines *deadlines) {
    if (!deadlines)
        return;
    deadlines->is_stopping = true;
    pthread_join(deadlines->thread, NULL);
    for (size_t i = 0; i < deadlines->closing_count; i++)
        close(deadlines->closing[i].fd);
    free(deadlines);
}

cm_deadline *cm_deadline_open(cm_http_deadlines *deadlines, int fd) {
    cm_deadline *deadline = cm_alloc(1, sizeof *deadline);
    *deadline = (cm_deadline){deadlines, fd, READING, cm_clock_ms() + deadlines->config.timeout_ms,
                              .wants_timeout_reply = true};
    CM_LOCK(&deadlines->lock);
    LIST_INSERT_HEAD(&deadlines->open, deadline, link);
    return deadline;
}

void cm_deadline_close(cm_deadline *deadline) {
    cm_http_deadlines *all = deadline->all;
    CM_LOCK(&all->lock);
    LIST_REMOVE(deadline, link);
    if (deadline->may_have_input && all->closing_count < all->config.most_closing) {
        int copy = fcntl(deadline->fd, F_DUPFD_CLOEXEC, 0);
        if (copy >= 0)
            all->closing[all->closing_count++] = (closing_socket){copy, cm_clock_ms() + CLOSING_MS};
    }
    free(deadline);
}

static bool enter(cm_deadline *deadline, connection_phase next, int64_t end_ms) {
    if (deadline->phase == CUT_OFF)
        return false;
    deadline->phase = next;
    deadline->end_ms = end_ms;
    return true;
}

void cm_deadline_begin(cm_deadline *deadline, bool wants_timeout_reply) {
    CM_LOCK(&deadline->all->lock);
    deadline->wants_timeout_reply = wants_timeout_reply;
    if (deadline->phase == IDLE)
        enter(deadline, READING, cm_clock_ms() + deadline->all->config.timeout_ms);
}

bool cm_deadline_advance(cm_deadline *deadline, size_t bytes) {
    int64_t earned_ms = (int64_t)(bytes * 1000 / CM_LEAST_BYTES_A_SECOND);
    int64_t latest_ms = cm_clock_ms() + deadline->all->config.timeout_ms;
    CM_LOCK(&deadline->all->lock);
    if (deadline->phase == READING)
        deadline->end_ms = CM_MIN(deadline->end_ms + earned_ms, latest_ms);
    return deadline->phase != CUT_OFF;
}

void cm_deadline_refuse(cm_deadline *deadline, cm_str reply) {
    CM_LOCK(&deadline->all->lock);
    deadline->refusal = reply;
    enter(deadline, REFUSING, cm_clock_ms() + REPLY_MS);
}

bool cm_deadline_pause(cm_deadline *deadline, bool is_all_read) {
    CM_LOCK(&deadline->all->lock);
    deadline->may_have_input |= !is_all_read;
    return enter(deadline, ANSWERING, INT64_MAX);
}

bool cm_deadline_idle(cm_deadline *deadline) {
    CM_LOCK(&deadline->all->lock);
    return enter(deadline, IDLE, cm_clock_ms() + CM_IDLE_SECONDS * 1000);
}
