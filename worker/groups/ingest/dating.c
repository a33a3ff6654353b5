#include "groups/ingest/dating.h"

#include "groups/db/db.h"

enum {
    // September 2001. A clock that was never set starts in 1970, 1980, 2000 or January 2001.
    EARLIEST = 1000000000,
    LONGEST_OFFLINE = 90 * CM_DAY,
    // A result's message may come long after its report, which can wait for symbols.
    LONGEST_BEFORE_MESSAGE = 360 * CM_DAY,
    OLDEST_BACKLOG = 3 * 365 * CM_DAY,
};

cm_dating cm_dating_of(const cm_result_summary *summary, int64_t seen_at, bool is_from_topic) {
    int64_t stated = summary->timestamp >= EARLIEST ? summary->timestamp : 0;
    int64_t received = summary->received_at;
    if (received >= EARLIEST) {
        bool is_possible = stated >= received - LONGEST_OFFLINE && stated <= received + CM_HOUR;
        return (cm_dating){is_possible ? stated : received, received};
    }
    if (is_from_topic && stated < seen_at - LONGEST_BEFORE_MESSAGE) // A file may be of any age.
        stated = 0;
    return (cm_dating){stated, stated > seen_at - OLDEST_BACKLOG ? stated : seen_at};
}
