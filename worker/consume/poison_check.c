// The parent sends the reports' sizes and then their bytes. The child works on them one by one, and
// answers each with a byte, so the first unanswered report is the one that it died on. Another
// byte says that it is waiting for the store.
#include "consume/poison_check.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/thread.h"
#include "base/waiting.h"
#include "process/spawn.h"

enum { STEP_MS = 100, IDLE_MS = 5000, STOP_MS = 2000, LEAST_START_MS = 10000, RETRY_MS = 10000 };
enum { STARTS = 5, SUSPECT_ALL_MS = 600000 };
// Anyone may send SIGKILL, so it proves less. It counts because the kernel sends it for memory.
enum { CRASHES_TO_REJECT = 2, KILLS_TO_REJECT = 5 };

enum { ANSWER = '.', STILL_WAITING = '+' };

typedef struct {
    size_t count, sizes[CM_BATCH_MESSAGES];
} request_header;

struct cm_poison_check {
    char *const *environment;
    const cm_stop *stop;
    int64_t hang_ms;
    cm_counter *tried;
    pthread_mutex_t lock;
    pid_t child; // 0 while there is none.
    int socket;
    bool has_hung, is_cut_short;
    int64_t used_at_ms, retry_at_ms;
    _Atomic int64_t suspects_all_until_ms;
};

cm_poison_check *cm_poison_check_create(char *const *environment, int64_t hang_ms,
                                        const cm_stop *stop) {
    cm_poison_check *check = cm_alloc(1, sizeof *check);
    check->environment = environment;
    check->stop = stop;
    check->hang_ms = hang_ms;
    check->tried = cm_metrics_counter("Reports tried in a child process after an unclean exit.",
                                      "crashmill_suspects_total");
    pthread_mutex_init(&check->lock, NULL);
    return check;
}

// Returns its wait status. The socket closes only once a dying child's status is settled.
static int end_child(cm_poison_check *check) {
    int status = SIGKILL;
    kill(check->child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(check->child, &status, 0));
    close(check->socket);
    check->child = 0;
    return status;
}

void cm_poison_check_destroy(cm_poison_check *check) {
    if (!check)
        return;
    if (check->child)
        end_child(check);
    pthread_mutex_destroy(&check->lock);
    free(check);
}

void cm_poison_check_end_idle_child(cm_poison_check *check) {
    if (pthread_mutex_trylock(&check->lock) != 0)
        return;
    if (check->child && cm_clock_ms() > check->used_at_ms + IDLE_MS)
        end_child(check);
    pthread_mutex_unlock(&check->lock);
}

// Time is counted in steps, so that a machine that was suspended does not look like a hang.
static size_t transfer(cm_poison_check *check, cm_str bytes, bool is_sending, int64_t timeout_ms) {
    size_t done = 0;
    for (int64_t waited_ms = 0, stopping_ms = 0; done < bytes.size;) {
        char answers[CM_BATCH_MESSAGES];
        // NOLINTBEGIN(clang-analyzer-unix.BlockInCriticalSection): the lock is for taking turns.
        ssize_t size = is_sending
                           ? send(check->socket, bytes.data + done, bytes.size - done, MSG_NOSIGNAL)
                           : recv(check->socket, answers, bytes.size - done, 0);
        // NOLINTEND(clang-analyzer-unix.BlockInCriticalSection)
        if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
            break;
        done += is_sending ? (size_t)CM_MAX(size, 0) : 0;
        for (ssize_t i = 0; i < size && !is_sending; i++)
            done += answers[i] == ANSWER;
        waited_ms = size > 0 ? 0 : waited_ms + STEP_MS;
        check->has_hung = waited_ms > timeout_ms;
        stopping_ms +=
            cm_stop_is_requested(check->stop) && (size < 0 || (!is_sending && answers[0] != ANSWER))
                ? STEP_MS
                : 0;
        check->is_cut_short = stopping_ms > STOP_MS;
        if (check->has_hung || check->is_cut_short)
            break;
    }
    return done;
}

// Returns how many the child got through, or -1 if it did not even take them.
static ssize_t send_to_child(cm_poison_check *check, const cm_str *reports, size_t count,
                             int64_t timeout_ms) {
    request_header list = {.count = count};
    for (size_t i = 0; i < count; i++)
        list.sizes[i] = reports[i].size;
    check->has_hung = false;
    for (size_t i = 0; i <= count; i++) {
        cm_str bytes = i ? reports[i - 1] : (cm_str){(const char *)&list, sizeof list};
        if (transfer(check, bytes, true, timeout_ms) < bytes.size)
            return -1;
    }
    return (ssize_t)transfer(check, (cm_str){NULL, count}, false, timeout_ms);
}

static bool spawn(cm_poison_check *check) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    struct timeval step = {.tv_usec = STEP_MS * 1000L};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &step, sizeof step);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &step, sizeof step);
    char *const words[] = {"crashmill", "worker", "--trial-child", "--brokers=unused", NULL};
    bool ok = cm_spawn_self(words, check->environment, ends[1], -1, false, &check->child) == 0;
    close(ends[1]);
    check->socket = ends[0];
    if (!ok) {
        close(ends[0]);
        check->child = 0;
    }
    return ok;
}

// A new child first gets a harmless report that reads the store. If it fails on that too, the fault
// is the machine's or the store's, and no report is blamed.
static bool has_child(cm_poison_check *check) {
    static const cm_str harmless =
        CM_LITERAL("{\"images\":[{\"name\":\"a\",\"id\":\"0123456789\"}],"
                   "\"threads\":[{\"frames\":[\"a!0x1\"]}]}");
    if (check->child || cm_clock_ms() < check->retry_at_ms)
        return check->child != 0;
    for (int i = 0; i < STARTS && !check->is_cut_short; i++) {
        if (!spawn(check))
            continue;
        if (send_to_child(check, &harmless, 1, CM_MAX(check->hang_ms, LEAST_START_MS)) == 1)
            return true;
        end_child(check);
        if (check->has_hung)
            break;
    }
    if (!check->is_cut_short)
        cm_log(CM_LOG_WARNING, "no child process works, so suspect reports go untried");
    check->retry_at_ms = cm_clock_ms() + RETRY_MS;
    return false;
}

static void describe(const cm_poison_check *check, int status, int times, cm_error *cause) {
    if (check->has_hung)
        cm_error_set(cause, CM_MALFORMED,
                     "the report hangs the worker: %d trials ran past --hang-timeout", times);
    else
        cm_error_set(cause, CM_MALFORMED, "the report kills the worker: %d trials ended with %s",
                     times, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "an exit");
}

typedef enum { NO_POISON, POISON, CUT_SHORT } finding;

// Starts at `at`, and leaves it at the poison report.
static finding find_poison(cm_poison_check *check, const cm_str *reports, size_t count, size_t *at,
                           cm_error *cause) {
    for (int crashes = 0, kills = 0, refusals = 0; refusals < STARTS && has_child(check);) {
        ssize_t passed = send_to_child(check, reports + *at, count - *at, check->hang_ms);
        if (passed == (ssize_t)(count - *at))
            return NO_POISON;
        int status = end_child(check);
        if (check->is_cut_short)
            break;
        if (passed < 0) {
            refusals++;
            continue;
        }
        if (passed)
            crashes = kills = 0;
        *at += (size_t)passed;
        bool was_killed = !check->has_hung && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
        kills += was_killed;
        crashes += !was_killed;
        if (crashes == CRASHES_TO_REJECT || kills == KILLS_TO_REJECT) {
            describe(check, status, crashes + kills, cause);
            if (has_child(check))
                return POISON;
        }
    }
    return check->is_cut_short ? CUT_SHORT : NO_POISON;
}

bool cm_poison_check_batch(cm_poison_check *check, const cm_batch *batch, uint64_t *poison,
                           cm_poison_sink *sink, void *context) {
    uint64_t suspects = cm_clock_ms() < check->suspects_all_until_ms ? UINT64_MAX : batch->suspects;
    cm_str reports[CM_BATCH_MESSAGES];
    size_t indexes[CM_BATCH_MESSAGES], count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        indexes[count] = i;
        reports[count] = batch->messages[i].value;
        count += suspects >> i & 1;
    }
    *check->tried += count;
    for (size_t at = 0; at < count; at++) {
        cm_error cause;
        pthread_mutex_lock(&check->lock);
        finding found =
            check->is_cut_short ? CUT_SHORT : find_poison(check, reports, count, &at, &cause);
        check->used_at_ms = cm_clock_ms();
        pthread_mutex_unlock(&check->lock);
        if (found != POISON)
            return found == NO_POISON;
        check->suspects_all_until_ms = cm_clock_ms() + SUSPECT_ALL_MS;
        *poison |= UINT64_C(1) << indexes[at];
        if (sink)
            sink(&batch->messages[indexes[at]], &cause, context);
    }
    return true;
}

static bool receive(void *bytes, size_t size) {
    for (ssize_t got; size; size -= (size_t)got, bytes = (char *)bytes + got)
        if ((got = TEMP_FAILURE_RETRY(read(STDIN_FILENO, bytes, size))) <= 0)
            return false;
    return true;
}

typedef struct {
    void (*work)(cm_str report, void *context);
    void *context;
} child_task;

static cm_waiting child_waiting;

static void *answer_requests(void *context) {
    const child_task *task = context;
    cm_waiting_show(&child_waiting);
    CM_SCOPED(cm_arena) arena = {0};
    for (request_header list; receive(&list, sizeof list) && list.count <= CM_BATCH_MESSAGES;) {
        cm_str reports[CM_BATCH_MESSAGES];
        cm_arena_reset(&arena);
        for (size_t i = 0; i < list.count; i++) {
            char *bytes = cm_arena_take(&arena, list.sizes[i] + 1);
            if (!receive(bytes, list.sizes[i]))
                return NULL;
            reports[i] = (cm_str){bytes, list.sizes[i]};
        }
        for (size_t i = 0; i < list.count; i++) {
            task->work(reports[i], task->context);
            cm_file_write_all(STDIN_FILENO, (cm_str){&(char){ANSWER}, 1});
        }
    }
    return NULL;
}

static void *tell_of_waiting(void *context) {
    (void)context;
    for (;; cm_clock_sleep_ms(STEP_MS))
        if (child_waiting && !cm_file_write_all(STDIN_FILENO, (cm_str){&(char){STILL_WAITING}, 1}))
            return NULL;
}

void cm_poison_check_serve(void (*work)(cm_str report, void *context), void *context) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    // These are for the worker, even when its whole process group gets them.
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0) { // If memory runs out, the kernel takes this process and not the worker.
        cm_file_write_all(score, cm_str_of("1000"));
        close(score);
    }
    pthread_detach(cm_thread_start(tell_of_waiting, NULL));
    child_task task = {work, context};
    pthread_join(cm_thread_start(answer_requests, &task), NULL); // For a stack like the worker's.
}
