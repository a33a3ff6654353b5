// Bugs planted in a made-up shop. bench/grouping.py says what the shapes mean.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef struct item {
    struct item *next;
    const char *name;
    int price, stock;
} item;

// What the compiler must not know.
static volatile int zero, sink;
static item *volatile missing, *volatile shelf;
static char *volatile note;
static void (*volatile on_paid)(int);

static item *new_item(const char *name) {
    item *made = calloc(1, sizeof *made);
    made->name = name;
    shelf = made;
    return shelf;
}

static void restock(void) { missing->stock += 10; }

static void average_price(void) { sink = new_item("tea")->price / zero; }

static void last_item(void) {
    item *each = new_item("tea");
    for (int i = 0; i <= 1 + zero; i++)
        each = each->next;
    shelf = each;
}

static void capitalise(void) {
    note = (char *)new_item("tea")->name;
    note[0] = 'T';
}

static void read_closed_ledger(void) {
    note = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(note, 4096);
    sink = (unsigned char)note[0];
}

static void notify_paid(void) {
    sink = new_item("tea")->next->price;
    on_paid(sink);
}

static int discount(const item *offer, int price) { return price - offer->price; }
static void checkout(void) { sink = discount(missing, 100) + 5; }

static int per_person(int total, int people) { return total / people; }
static void split_bill(void) { printf("%d each\n", per_person(90 + zero, zero)); }

static void unlink_next(item *before) { before->next = before->next->next; }
static void remove_from_cart(void) { unlink_next(new_item("tea")); }

static int count_parts(const item *kit) {
    int parts = kit ? 1 + count_parts(kit->next) : 0;
    sink = parts;
    return parts;
}
static void take_inventory(void) {
    item *kit = new_item("kit");
    kit->next = shelf;
    sink = count_parts(kit);
}

static void take_stock(item *from, int count) {
    assert(from->stock >= count);
    from->stock -= count;
}
static void ship_order(void) { take_stock(new_item("tea"), 2); }

static int tax_rate(const int *rates, long region) { return rates[region]; }
static void print_invoice(void) {
    static int rates[] = {7, 19};
    printf("%d\n", tax_rate(rates, (1L << 40) + zero));
}

// Helpers that are right, and that several bugs crash in.
static unsigned hash_name(const char *name) {
    unsigned hash = 0;
    while (*name)
        hash = hash * 31 + (unsigned char)*name++;
    return hash;
}

static void die(const char *why) {
    fprintf(stderr, "%s\n", why);
    abort();
}

static void find_customer(void) { sink = (int)(hash_name(new_item(NULL)->name) % 64); }
static void find_coupon(void) { sink = (int)(hash_name(getenv("NO_SUCH_COUPON")) % 16); }

static void open_till(void) {
    if (!fopen("/no/such/till", "r"))
        die("no till");
}

static void refund(void) {
    if (new_item("tea")->price <= 0)
        die("nothing to refund");
}

static void label_width(void) { sink = (int)strlen(new_item(NULL)->name); }

static void empty_cart(void) {
    free(new_item("tea"));
    free(shelf);
}

// clang-format off
#define BUGS(X) \
    X(restock, direct) X(average_price, direct) X(last_item, direct) \
    X(capitalise, direct) X(read_closed_ledger, direct) X(notify_paid, direct) \
    X(checkout, nested) X(split_bill, nested) X(remove_from_cart, nested) \
    X(take_inventory, nested) X(ship_order, nested) X(print_invoice, nested) \
    X(find_customer, helper) X(find_coupon, helper) X(open_till, helper) \
    X(refund, helper) X(label_width, helper) X(empty_cart, helper)
// clang-format on

#include "paths.h"
