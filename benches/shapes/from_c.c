// What an event and a timer cost through the C interface, by the methods of main.rs and timers.rs. benches/c-shapes runs it.

#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tickwright.h>
#include <time.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, tw_kernel_error(kernel)), exit(1)))
#define OK(call) CHECK((call) == TW_OK)
#define CONFIG(type, name) type name; OK(type##_defaults(&name, sizeof name))
#define COUNT(array) (sizeof(array) / sizeof *(array))
// Adds the time of a statement to `total`.
#define TIME(total, ...) do { (total) -= now_ns(); __VA_ARGS__; (total) += now_ns(); } while (0)

enum { ROUNDS = 7, STEP_NS = 16000000, MAX_WORDS = 25 };

static tw_kernel *kernel;
static tw_scope scope;
static tw_event_type types[300];
static size_t payload_size;
// Its first word is an object.
static uint64_t payload[MAX_WORDS] = {1};
// Calls of listeners and expiries.
static uint64_t heard;

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static uint32_t below(uint32_t limit) {
    static uint64_t state;
    state = state * 6364136223846793005u + 1;
    return (state >> 32) * limit >> 32;
}

static int ascending(const void *one, const void *other) {
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

static double median(double rounds[ROUNDS]) {
    qsort(rounds, ROUNDS, sizeof *rounds, ascending);
    return rounds[ROUNDS / 2];
}

static void hear(tw_kernel *kernel, void *user, const void *event) { heard += *(const uint64_t *)event != 0; }

static void hear_topic(tw_kernel *kernel, void *user, const tw_any_event *event) { heard++; }

static void open_kernel(unsigned type_count, size_t size) {
    OK(tw_kernel_create(NULL, &kernel, NULL));
    OK(tw_scope_open(kernel, NULL, "map", false, &scope));
    for (unsigned type = 0; type < type_count; type++) {
        char name[32];
        snprintf(name, sizeof name, "shape.type_%u", type);
        CONFIG(tw_event_config, config);
        config.name = name;
        config.size = size;
        OK(tw_event_register(kernel, &config, &types[type]));
    }
    payload_size = size;
    heard = 0;
}

// Events.

enum { EVENTS = 10000, EVENT_STEPS = 20 };
typedef enum { PUBLISH, IN_SCOPE, LANE, BATCH, SHARED_LANE, TOPIC } EventWay;

static const struct EventRow {
    const char *name;
    EventWay way;
    unsigned types, listeners, size;
} EVENT_ROWS[] = {
    {"`tw_event_publish`", PUBLISH, 1, 1, 8},
    {"`tw_event_publish`", PUBLISH, 3, 1, 8},
    {"`tw_event_publish`", PUBLISH, 300, 1, 8},
    {"16 listeners", PUBLISH, 3, 16, 8},
    {"200 bytes", PUBLISH, 3, 1, 200},
    {"`tw_event_publish_in`", IN_SCOPE, 3, 1, 8},
    {"`tw_lane_push`", LANE, 1, 1, 8},
    {"`tw_lane_push`", LANE, 3, 1, 8},
    {"The same, 200 bytes", LANE, 3, 1, 200},
    {"`tw_lane_push_batch`", BATCH, 3, 1, 8},
    {"A shared lane", SHARED_LANE, 3, 1, 8},
    {"`tw_topic_listen`", TOPIC, 3, 1, 8},
};

static void send_events(EventWay way, tw_lane *lane, tw_batch *batch, const uint32_t *numbers) {
    for (const uint32_t *number = numbers; number < numbers + EVENTS; number++) {
        tw_event_type type = types[*number];
        switch (way) {
        case PUBLISH: case TOPIC: OK(tw_event_publish(kernel, type, payload, payload_size)); break;
        case IN_SCOPE: OK(tw_event_publish_in(kernel, &scope, type, payload, payload_size)); break;
        case LANE: case SHARED_LANE: OK(tw_lane_push(lane, type, payload, payload_size)); break;
        case BATCH: OK(tw_batch_add(batch, type, payload, payload_size)); break;
        }
    }
    if (way == BATCH) OK(tw_lane_push_batch(lane, batch, false));
}

static void measure_events(struct EventRow row) {
    open_kernel(row.types, row.size);
    for (unsigned nth = 0; nth < row.types * row.listeners && row.way != TOPIC; nth++) {
        OK(tw_listener_add(kernel, row.way == IN_SCOPE ? &scope : NULL, types[nth % row.types], 0, hear, NULL, NULL, NULL));
    }
    if (row.way == TOPIC) OK(tw_topic_listen(kernel, NULL, "shape", hear_topic, NULL, NULL, NULL));
    tw_lane *lane;
    tw_batch *batch;
    CONFIG(tw_lane_config, config);
    config.name = "shapes";
    config.capacity_bytes = EVENTS * (row.size + 40);
    config.shared_rings = row.way == SHARED_LANE ? 4 : 0;
    OK(tw_lane_open(kernel, &config, &lane, NULL));
    OK(tw_batch_create(&batch));

    static uint32_t numbers[EVENT_STEPS * EVENTS];
    for (size_t nth = 0; nth < COUNT(numbers); nth++) numbers[nth] = below(row.types);
    double sending[ROUNDS] = {0}, stepping[ROUNDS] = {0};
    for (int step = 0; step < ROUNDS * EVENT_STEPS; step++) {
        TIME(sending[step / EVENT_STEPS], send_events(row.way, lane, batch, numbers + step % EVENT_STEPS * EVENTS));
        TIME(stepping[step / EVENT_STEPS], OK(tw_kernel_step(kernel, STEP_NS)));
    }
    CHECK(heard == ROUNDS * COUNT(numbers) * row.listeners);
    printf("| %s | %u | %.1f | %.1f |\n", row.name, row.types, median(sending) / COUNT(numbers), median(stepping) / COUNT(numbers));
    OK(tw_batch_destroy(batch));
    OK(tw_lane_destroy(lane));
    OK(tw_kernel_destroy(kernel));
}

// Timers.

enum { GROUP = 250, TIMER_STEPS = 100, MANY = 1000000 };
typedef enum { ONE_SHOT, REPEATING, SCOPED, OF_OBJECT, BY_OBJECT, ON_CLOCK, BATCHED, PUBLISHING } TimerWay;
enum { SCHEDULE, RESCHEDULE, CANCEL, EXPIRE, PARTS };

static const char *const TIMER_WAYS[] = {
    "One-shot", "Repeating", "In a scope", "Tied to an object", "Cancelled by its object",
    "On an added clock", "Of a batched kind", "Publishing an event",
};

static tw_timer_kind kind;
static tw_timer timers[MANY];
static tw_object objects[MANY];

static void expire(tw_kernel *kernel, void *user, const tw_expiry *due) { hear(kernel, user, due->payload); }

static void expire_all(tw_kernel *kernel, void *user, const tw_expiries *due) {
    for (size_t place = 0; place < due->count; place++) hear(kernel, user, due->timers[place].payload);
}

static void publish(tw_kernel *kernel, void *user, const tw_expiry *due) {
    OK(tw_event_publish(kernel, types[0], due->payload, payload_size));
}

static void add_kind(TimerWay way) {
    tw_clock clock;
    OK(tw_clock_add(kernel, "added", &clock));
    OK(tw_listener_add(kernel, NULL, types[0], 0, hear, NULL, NULL, NULL));
    CONFIG(tw_timer_kind_config, config);
    config.name = "shape";
    config.payload_size = payload_size;
    config.clock = way == ON_CLOCK ? "added" : NULL;
    config.object_offset = way == OF_OBJECT || way == BY_OBJECT ? 0 : TW_NO_OFFSET;
    config.on_expiry = way == BATCHED ? NULL : way == PUBLISHING ? publish : expire;
    OK(way == BATCHED ? tw_timer_kind_add_batched(kernel, &config, expire_all, &kind) : tw_timer_kind_add(kernel, &config, &kind));
}

// A random time within the timer's step, after so many steps.
static uint64_t delay_ns(uint32_t timer, uint32_t groups, uint32_t step) {
    return (uint64_t)((timer / GROUP + groups - step % groups) % groups) * STEP_NS + 1 + below(STEP_NS);
}

static void schedule(TimerWay way, uint32_t timer, uint32_t groups, uint32_t step) {
    uint64_t delay = delay_ns(timer, groups, step), period = (uint64_t)groups * STEP_NS;
    memcpy(payload, &objects[timer], sizeof *objects);
    OK(way == REPEATING ? tw_timer_start_repeating(kernel, NULL, kind, delay, period, false, payload, payload_size, &timers[timer])
                        : tw_timer_start(kernel, way == SCOPED ? &scope : NULL, kind, delay, payload, payload_size, &timers[timer]));
}

#define EACH_OF(group) for (uint32_t timer = (group) * GROUP; timer < ((group) + 1) * GROUP; timer++)

static void measure_timers(TimerWay way, size_t size, uint32_t pending, double medians[PARTS]) {
    open_kernel(1, size);
    add_kind(way);
    uint32_t groups = pending / GROUP;
    for (uint32_t nth = 0, timer = 0; nth < pending; nth++, timer = (timer + 7919) % pending) {
        OK(tw_object_create(kernel, &objects[timer]));
        schedule(way, timer, groups, 0);
    }
    double times[PARTS][ROUNDS] = {{0}};
    for (uint32_t step = 0; step < ROUNDS * TIMER_STEPS; step++) {
        uint32_t round = step / TIMER_STEPS, moved = below(groups), replaced = below(groups);
        TIME(times[RESCHEDULE][round], EACH_OF(moved) OK(tw_timer_reschedule(kernel, timers[timer], delay_ns(timer, groups, step))));
        TIME(times[CANCEL][round], EACH_OF(replaced) {
            OK(way == BY_OBJECT ? tw_timer_cancel_for_object(kernel, objects[timer], NULL) : tw_timer_cancel(kernel, timers[timer]));
        });
        TIME(times[SCHEDULE][round], EACH_OF(replaced) schedule(way, timer, groups, step));
        TIME(times[EXPIRE][round], OK(tw_kernel_step(kernel, STEP_NS)));
        CHECK(heard == (step + 1) * GROUP);
        if (way != REPEATING) EACH_OF(step % groups) schedule(way, timer, groups, step + 1);
    }
    for (int part = 0; part < PARTS; part++) medians[part] = median(times[part]) / (TIMER_STEPS * GROUP);
    OK(tw_kernel_destroy(kernel));
}

int main(int count, char **words) {
    const char *wanted = count > 1 ? words[1] : "";
    puts("| way | types | sending | step |\n|---|---|---|---|");
    for (size_t row = 0; row < COUNT(EVENT_ROWS); row++) {
        if (strstr(EVENT_ROWS[row].name, wanted)) measure_events(EVENT_ROWS[row]);
    }
    puts("\n| way | bytes | schedule | reschedule | cancel | expire |\n|---|---|---|---|---|---|");
    for (TimerWay way = 0; way < COUNT(TIMER_WAYS); way++) {
        for (size_t size = 8; size <= sizeof payload && strstr(TIMER_WAYS[way], wanted); size *= MAX_WORDS) {
            double few[PARTS], many[PARTS];
            measure_timers(way, size, 1000, few);
            measure_timers(way, size, MANY, many);
            printf("| %s | %zu |", size == 8 ? TIMER_WAYS[way] : "", size);
            for (int part = 0; part < PARTS; part++) printf(" %.0f / %.0f |", few[part], many[part]);
            puts("");
        }
    }
}
