#include "intake/grpc/connection.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

enum { MOST_STREAMS = 32, WINDOW_SIZE = 1 << 20, READ_SIZE = 64 * 1024, EMPTY_REPLY_SIZE = 5 };
enum { POLL_MS = 100, IDLE_MS = 60000, NOTICE_MS = 1000, SEND_SECONDS = 5 };

typedef struct {
    int32_t id; // 0 for a free slot.
    int64_t deadline;
    bool has_arrived, is_answered;
    size_t replied_bytes;
    cm_grpc_call call;
} stream;

typedef struct {
    cm_grpc_service *service;
    cm_connection *tracked;
    int fd;
    nghttp2_session *session;
    stream streams[MOST_STREAMS];
    int64_t idle_at;
    int64_t notice_ends_at; // 0 until the client is asked to leave.
} connection;

static stream *find_stream(connection *self, int32_t id) {
    for (stream *each = self->streams; each < self->streams + MOST_STREAMS; each++)
        if (each->id == id)
            return each;
    return NULL;
}

static void end_stream(stream *ended) {
    if (ended && ended->id) {
        cm_grpc_call_deinit(&ended->call);
        ended->id = 0;
    }
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    connection *self = context;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    stream *begun = find_stream(self, 0);
    if (!begun)
        return nghttp2_submit_rst_stream(session, 0, frame->hd.stream_id, NGHTTP2_REFUSED_STREAM);
    cm_connection_resume(self->tracked);
    *begun = (stream){.id = frame->hd.stream_id,
                      .deadline = cm_clock_ms() + self->service->timeout_ms,
                      .call.service = self->service};
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context) {
    (void)session;
    (void)flags;
    stream *found = find_stream(context, frame->hd.stream_id);
    if (found && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        cm_grpc_call_take_header(&found->call, (cm_str){(const char *)name, name_size},
                                 (cm_str){(const char *)value, value_size});
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *context) {
    (void)session;
    (void)flags;
    stream *found = find_stream(context, id);
    if (found)
        cm_grpc_call_take_data(&found->call, (cm_str){(const char *)data, size});
    return 0;
}

static bool ends_stream(const nghttp2_frame *frame) {
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)session;
    stream *found = frame->hd.stream_id ? find_stream(context, frame->hd.stream_id) : NULL;
    if (found && frame->hd.type == NGHTTP2_HEADERS)
        cm_grpc_call_end_headers(&found->call);
    if (found && ends_stream(frame))
        found->has_arrived = true;
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t error, void *context) {
    (void)session;
    (void)error;
    connection *self = context;
    end_stream(find_stream(self, id));
    self->idle_at = cm_clock_ms() + IDLE_MS;
    return 0;
}

static nghttp2_nv header(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

// google.protobuf.Empty is a message's prefix with nothing after it.
static ssize_t write_reply(nghttp2_session *session, int32_t id, uint8_t *out, size_t room,
                           uint32_t *flags, nghttp2_data_source *source, void *context) {
    (void)context;
    stream *answered = source->ptr;
    size_t size = CM_MIN(room, EMPTY_REPLY_SIZE - answered->replied_bytes);
    memset(out, 0, size);
    answered->replied_bytes += size;
    if (answered->replied_bytes < EMPTY_REPLY_SIZE)
        return (ssize_t)size;
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    nghttp2_nv status = header("grpc-status", "0");
    return nghttp2_submit_trailer(session, id, &status, 1) ? NGHTTP2_ERR_CALLBACK_FAILURE
                                                           : (ssize_t)size;
}

static void add_percent_encoded(cm_buf *out, const char *text) {
    for (; *text; text++)
        if (*text < ' ' || *text > '~' || *text == '%')
            cm_buf_printf(out, "%%%02X", (uint8_t)*text);
        else
            cm_buf_add_char(out, *text);
}

static void answer(connection *self, stream *decided) {
    enum { WITHOUT_STATUS = 3 };
    const cm_grpc_call *call = &decided->call;
    char status[8];
    snprintf(status, sizeof status, "%d", (int)call->status);
    CM_SCOPED(cm_buf) message = {0};
    add_percent_encoded(&message, call->reason.text);
    const nghttp2_nv headers[] = {
        header(":status", call->http_status),
        header("content-type", "application/grpc"),
        header("grpc-accept-encoding", "identity,gzip,deflate"),
        header("grpc-status", status),
        header("grpc-message", cm_buf_cstr(&message)),
    };
    nghttp2_data_provider reply = {.source.ptr = decided, .read_callback = write_reply};
    bool ok = call->status == CM_GRPC_OK;
    nghttp2_submit_response(self->session, decided->id, headers,
                            ok ? WITHOUT_STATUS : CM_COUNT(headers), ok ? &reply : NULL);
    decided->is_answered = true;
    decided->deadline = cm_clock_ms() + (ok ? self->service->timeout_ms : NOTICE_MS);
}

// A client that was refused early gets a moment to see that, because some take a reset for a
// failure and drop the answer. One that still sends, or does not take its answer, is then stopped.
static void expire(connection *self, stream *late) {
    if (late->is_answered)
        nghttp2_submit_rst_stream(self->session, 0, late->id, NGHTTP2_NO_ERROR);
    else
        cm_grpc_call_time_out(&late->call);
}

static void answer_calls(connection *self) {
    cm_grpc_call *arrived[MOST_STREAMS];
    size_t count = 0;
    int64_t start = cm_clock_ms();
    stream *end = self->streams + MOST_STREAMS;
    for (stream *each = self->streams; each < end; each++) {
        if (each->id && each->has_arrived && !each->call.is_decided)
            arrived[count++] = &each->call;
        else if (each->id && start >= each->deadline)
            expire(self, each);
    }
    if (count) {
        cm_connection_pause(self->tracked);
        cm_grpc_calls_finish(arrived, count);
        cm_connection_resume(self->tracked);
    }
    int64_t waited = cm_clock_ms() - start; // Nothing was read meanwhile, which is not their fault.
    for (stream *each = self->streams; each < end; each++) {
        each->deadline += waited;
        if (!each->id || !each->call.is_decided || each->is_answered)
            continue;
        // curl hangs if the answer overtakes its request, so a refusal waits a moment for the end.
        each->deadline = CM_MIN(each->deadline, start + waited + NOTICE_MS);
        if (each->has_arrived || start + waited >= each->deadline)
            answer(self, each);
    }
}

static bool flush(connection *self) {
    CM_SCOPED(cm_buf) out = {0};
    const uint8_t *data;
    ssize_t size;
    while ((size = nghttp2_session_mem_send(self->session, &data)) > 0)
        cm_buf_add_bytes(&out, data, (size_t)size);
    return size == 0 &&
           (!out.size || send(self->fd, out.data, out.size, MSG_NOSIGNAL) == (ssize_t)out.size);
}

static bool receive(connection *self) {
    if (poll(&(struct pollfd){self->fd, POLLIN, 0}, 1, POLL_MS) <= 0)
        return true;
    uint8_t bytes[READ_SIZE];
    ssize_t size = recv(self->fd, bytes, sizeof bytes, MSG_DONTWAIT);
    if (size < 0)
        return errno == EINTR || errno == EAGAIN;
    cm_connection_advance(self->tracked, (size_t)size);
    return size > 0 && nghttp2_session_mem_recv(self->session, bytes, (size_t)size) >= 0;
}

// The agent never retries, so a client gets notice, and a call that crosses the notice is served.
static bool stays_open(connection *self) {
    int64_t now = cm_clock_ms();
    bool has_calls = false;
    for (size_t i = 0; i < MOST_STREAMS; i++)
        has_calls |= self->streams[i].id != 0;
    bool is_closing = cm_stop_is_requested(self->service->stop);
    if (!self->notice_ends_at && (is_closing || (!has_calls && now >= self->idle_at))) {
        nghttp2_submit_shutdown_notice(self->session);
        self->notice_ends_at = now + NOTICE_MS;
    }
    if (self->notice_ends_at && now >= self->notice_ends_at && (is_closing || !has_calls))
        return false;
    return nghttp2_session_want_read(self->session) || nghttp2_session_want_write(self->session);
}

// Only a lack of memory fails here.
static void open_session(connection *self) {
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks))
        abort();
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MOST_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_SIZE},
    };
    if (nghttp2_session_server_new(&self->session, callbacks, self) ||
        nghttp2_submit_settings(self->session, 0, settings, CM_COUNT(settings)) ||
        nghttp2_session_set_local_window_size(self->session, 0, 0, WINDOW_SIZE))
        abort();
    nghttp2_session_callbacks_del(callbacks);
}

static void *serve(void *context) {
    connection *self = context;
    open_session(self);
    while (stays_open(self) && flush(self) && receive(self))
        answer_calls(self);
    flush(self);
    nghttp2_session_terminate_session(self->session, NGHTTP2_NO_ERROR);
    flush(self);
    nghttp2_session_del(self->session);
    for (size_t i = 0; i < MOST_STREAMS; i++)
        end_stream(&self->streams[i]);
    cm_connection_close(self->tracked); // From here on the service may be gone.
    close(self->fd);
    free(self);
    return NULL;
}

bool cm_grpc_connection_start(void *service, int fd) {
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = SEND_SECONDS},
               sizeof(struct timeval));
    connection *self = cm_alloc(1, sizeof *self);
    *self = (connection){service, .fd = fd};
    self->tracked = cm_connection_open(self->service->listener, fd);
    self->idle_at = cm_clock_ms() + self->service->timeout_ms;
    pthread_detach(cm_thread_start(serve, self));
    return true;
}
