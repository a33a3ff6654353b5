#include "base/waiting.h"

static _Thread_local cm_waiting *own;

void cm_waiting_show(cm_waiting *shown) { own = shown; }

void cm_waiting_begin(void) {
    if (own)
        ++*own;
}

void cm_waiting_end(void) {
    if (own)
        --*own;
}
