// Lets one process of a fleet do a job while the others wait. A claim ends by itself soon after its
// holder dies. It only saves work: nothing goes wrong if two hold one.
#pragma once

#include "store/store.h"

typedef struct cm_claim cm_claim;

/** Waits for its turn. Borrows the store. */
cm_claim *cm_claim_create(cm_store *store, cm_hash job, cm_error *err);
void cm_claim_destroy(cm_claim *claim);
CM_DEFINE_DROP(cm_claim)
