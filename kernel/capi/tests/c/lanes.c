// Lanes, marks and statistics, from the host's own threads.

#include "check.h"

#include <pthread.h>
#include <sched.h>

enum { THREADS = 3, EACH = 20000 };

typedef struct {
    pthread_t thread;
    tw_kernel *kernel;
    tw_lane *lane;
    tw_event_type type;
    tw_object object;
    uint32_t nth;
    tw_result last;
} Producer;

static void *produce(void *user) {
    Producer *it = user;
    tw_lane *lane = it->lane ? it->lane : open_lane(it->kernel, 1024, 0);
    tw_stats stats;
    OK(tw_object_mark_atomic(it->kernel, it->object, 1u << it->nth));
    OK(tw_stats_read(it->kernel, &stats, sizeof stats));
    for (uint32_t number = it->nth * EACH; number < (it->nth + 1) * EACH; number++) {
        OK(tw_lane_push_blocking(lane, it->type, &number, sizeof number));
    }
    if (!it->lane) OK(tw_lane_destroy(lane));
    return NULL;
}

static void expect_in_order(tw_kernel *kernel, void *user, const void *event) {
    uint32_t *seen = user, number = *(const uint32_t *)event;
    (void)kernel;
    CHECK(number % EACH == seen[number / EACH]++);
}

static void each_thread_s_events_arrive_once_and_in_order(void) {
    for (int is_shared = 0; is_shared < 2; is_shared++) {
        tw_kernel *kernel = create(NULL);
        tw_lane *shared = is_shared ? open_lane(kernel, 1024, 2) : NULL;
        tw_event_type type = add_number_type(kernel, "test.number");
        uint32_t seen[THREADS] = {0}, marks = 0;
        tw_object object;
        Producer producers[THREADS];
        OK(tw_object_create(kernel, &object));
        OK(tw_listener_add(kernel, NULL, type, 0, expect_in_order, seen, NULL, NULL));
        for (uint32_t nth = 0; nth < THREADS; nth++) {
            producers[nth] = (Producer){.kernel = kernel, .lane = shared, .type = type, .object = object, .nth = nth};
            CHECK(pthread_create(&producers[nth].thread, NULL, produce, &producers[nth]) == 0);
        }
        while (seen[0] + seen[1] + seen[2] < THREADS * EACH) {
            const tw_change *changes;
            size_t count;
            step(kernel);
            OK(tw_object_changes(kernel, &changes, &count));
            if (count > 0) marks |= changes[0].mask;
            sched_yield();
        }
        for (int nth = 0; nth < THREADS; nth++) pthread_join(producers[nth].thread, NULL);
        CHECK(marks == 7);
        OK(tw_lane_destroy(shared));
        OK(tw_kernel_destroy(kernel));
    }
}

static void a_full_lane_refuses_and_counts_and_a_batch_stays_whole(void) {
    tw_kernel *kernel = create(NULL);
    tw_event_type type = add_number_type(kernel, "test.number");
    tw_lane *lane = open_lane(kernel, 64, 0);
    tw_batch *batch;
    uint32_t numbers[] = {1, 2, 3};
    OK(tw_listener_add(kernel, NULL, type, 0, note_event, NULL, NULL, NULL));
    OK(tw_batch_create(&batch));
    OK(tw_batch_add(batch, type, &numbers[1], 4));
    OK(tw_batch_add(batch, type, &numbers[2], 4));
    size_t size_bytes;
    OK(tw_batch_size(batch, &size_bytes));
    CHECK(size_bytes == 48);
    OK(tw_lane_push(lane, type, &numbers[0], 4));
    GIVES(TW_ERROR_FULL, tw_lane_push_batch(lane, batch, false));
    step(kernel);
    OK(tw_lane_push_batch(lane, batch, false));
    GIVES(TW_ERROR_FULL, tw_lane_push(lane, type, &numbers[0], 4));
    for (int nth = 0; nth < 3; nth++) OK(tw_batch_add(batch, type, &numbers[nth], 4));
    GIVES(TW_ERROR_TOO_LARGE, tw_lane_push_batch(lane, batch, true));
    OK(tw_batch_clear(batch));
    OK(tw_lane_close(lane));
    GIVES(TW_ERROR_CLOSED, tw_lane_push(lane, type, &numbers[0], 4));
    step(kernel);
    NOTED("1 2 3");

    tw_stats stats;
    tw_lane_stats lanes[1];
    size_t count;
    OK(tw_stats_read(kernel, &stats, sizeof stats));
    OK(tw_stats_read_lanes(kernel, NULL, sizeof *lanes, 0, &count));
    CHECK(count == 1 && stats.tick == 2 && stats.now_ns == 20 * MS && stats.counts.events == 3 && stats.pushes_refused == 4);
    OK(tw_stats_read_lanes(kernel, lanes, sizeof *lanes, 1, &count));
    CHECK(strcmp(lanes->name, "test") == 0 && lanes->closed && lanes->events == 3 && lanes->high_water_bytes == 48);
    GIVES(TW_ERROR_STRUCT_SIZE, tw_stats_read(kernel, &stats, 8));
    OK(tw_batch_destroy(batch));
    OK(tw_lane_destroy(lane));
    OK(tw_kernel_destroy(kernel));
}

static void *flood(void *user) {
    Producer *it = user;
    while ((it->last = tw_lane_push_blocking(it->lane, it->type, &it->nth, sizeof it->nth)) == TW_OK) it->nth++;
    return NULL;
}

static void ending_the_kernel_wakes_a_producer_that_waits(void) {
    for (int is_orderly = 0; is_orderly < 2; is_orderly++) {
        tw_kernel *kernel = create(NULL);
        Producer it = {.lane = open_lane(kernel, 64, 0), .type = add_number_type(kernel, "test.number")};
        OK(tw_listener_add(kernel, NULL, it.type, 0, note_event, NULL, NULL, NULL));
        CHECK(pthread_create(&it.thread, NULL, flood, &it) == 0);
        tw_lane_stats lane;
        size_t count;
        do OK(tw_stats_read_lanes(kernel, &lane, sizeof lane, 1, &count));
        while (lane.depth_bytes < 48 && sched_yield() == 0);
        if (is_orderly) OK(tw_kernel_shutdown(kernel));
        OK(tw_kernel_destroy(kernel));
        pthread_join(it.thread, NULL);
        GIVES(TW_ERROR_CLOSED, it.last);
        NOTED(is_orderly ? "0 1" : "");
        OK(tw_lane_destroy(it.lane));
    }
}

int main(void) {
    each_thread_s_events_arrive_once_and_in_order();
    a_full_lane_refuses_and_counts_and_a_batch_stays_whole();
    ending_the_kernel_wakes_a_producer_that_waits();
    return 0;
}
