// Clocks and timers.

#include "check.h"

typedef struct {
    tw_object object;
    uint8_t bytes[TW_MAX_TIMER_PAYLOAD - sizeof(tw_object)];
} Large;

static void check_and_change(tw_kernel *kernel, void *user, const tw_expiry *expiry) {
    uint8_t *bytes = expiry->payload;
    size_t size = *(size_t *)user;
    for (size_t at = 0; at < size; at++) CHECK(bytes[at]++ == at % 100 + expiry->due_ns / (10 * MS));
    if (expiry->due_ns == 10 * MS) OK(tw_timer_cancel(kernel, expiry->timer));
    note("due");
}

static void a_payload_of_any_size_is_kept_and_may_be_changed(void) {
    for (size_t size = 0; size <= TW_MAX_TIMER_PAYLOAD + 1; size++) {
        CONFIG(tw_kernel_config, small);
        small.max_objects = 1;
        tw_kernel *kernel = create(&small);
        CONFIG(tw_timer_kind_config, config);
        config.name = "sized";
        config.payload_size = size;
        config.on_expiry = check_and_change;
        config.user = &size;
        tw_timer_kind kind;
        GIVES(size > TW_MAX_TIMER_PAYLOAD ? TW_ERROR_ARGUMENT : TW_OK, tw_timer_kind_add(kernel, &config, &kind));
        if (size <= TW_MAX_TIMER_PAYLOAD) {
            uint8_t bytes[TW_MAX_TIMER_PAYLOAD];
            for (size_t at = 0; at < size; at++) bytes[at] = at % 100;
            OK(tw_timer_start_repeating(kernel, NULL, kind, 0, 10 * MS, false, bytes, size, NULL));
            for (int steps = 0; steps < 3; steps++) step(kernel);
            NOTED("due due");
        }
        OK(tw_kernel_destroy(kernel));
    }
}

static void note_missed(tw_kernel *kernel, void *user, const tw_expiry *expiry) {
    (void)kernel, (void)user;
    note_number(expiry->missed);
}

static void a_clock_can_be_sped_up_held_and_skipped(void) {
    tw_kernel *kernel = create(NULL);
    tw_clock tides, real;
    uint64_t time_ns;
    OK(tw_clock_add(kernel, "tides", &tides));
    OK(tw_clock_find(kernel, "real", &real));
    GIVES(TW_ERROR_ARGUMENT, tw_clock_hold(kernel, real, "menu"));
    GIVES(TW_ERROR_ARGUMENT, tw_clock_set_speed(kernel, tides, 1, 0));
    CONFIG(tw_timer_kind_config, config);
    config.name = "wave";
    config.clock = "tidse";
    config.on_expiry = note_missed;
    tw_timer_kind wave;
    GIVES(TW_ERROR_UNKNOWN_NAME, tw_timer_kind_add(kernel, &config, &wave));
    config.clock = "tides";
    OK(tw_timer_kind_add(kernel, &config, &wave));

    tw_timer timer;
    OK(tw_timer_start_repeating(kernel, NULL, wave, 100 * MS, 100 * MS, true, NULL, 0, &timer));
    OK(tw_clock_set_speed(kernel, tides, 3, 2));
    step(kernel);
    OK(tw_timer_remaining(kernel, timer, &time_ns));
    CHECK(time_ns == 85 * MS);
    OK(tw_clock_hold(kernel, tides, "menu"));
    OK(tw_clock_skip(kernel, tides, 400 * MS));
    step(kernel);
    NOTED("");
    OK(tw_clock_release(kernel, tides, "menu"));
    step(kernel);
    NOTED("3");
    OK(tw_clock_time(kernel, tides, &time_ns));
    CHECK(time_ns == 430 * MS);

    OK(tw_kernel_set_paused(kernel, true));
    CHECK(step(kernel)->paused && report_of(kernel)->tick == 3);
    OK(tw_kernel_destroy(kernel));
}

static void note_end(tw_kernel *kernel, void *user, tw_timer timer, tw_timer_end how, const void *payload) {
    const char *names[] = {"fired", "skipped", "cancelled", "scope", "reset"};
    (void)user;
    GIVES(TW_ERROR_STALE, tw_timer_cancel(kernel, timer));
    note(names[how]);
    note_number(((const Large *)payload)->bytes[0]);
}

static void each_timer_ends_once_and_says_how(void) {
    tw_kernel *kernel = create(NULL);
    CONFIG(tw_timer_kind_config, config);
    config.name = "large";
    config.payload_size = sizeof(Large);
    config.object_offset = offsetof(Large, object);
    config.on_expiry = note_missed;
    config.on_end = note_end;
    tw_timer_kind kind;
    tw_scope scope;
    tw_timer timers[5];
    Large payloads[5] = {{{0, 0}, {0}}};
    size_t cancelled;
    OK(tw_timer_kind_add(kernel, &config, &kind));
    OK(tw_scope_open(kernel, NULL, "map", false, &scope));
    for (uint8_t nth = 0; nth < 5; nth++) {
        payloads[nth].bytes[0] = nth;
        OK(tw_object_create(kernel, &payloads[nth].object));
        OK(tw_timer_start(kernel, nth == 3 ? &scope : NULL, kind, 0, &payloads[nth], sizeof(Large), &timers[nth]));
    }
    OK(tw_object_destroy(kernel, payloads[1].object));
    OK(tw_scope_end(kernel, scope));
    OK(tw_timer_cancel_for_object(kernel, payloads[2].object, &cancelled));
    OK(tw_timer_reschedule(kernel, timers[4], 1000 * MS));
    CHECK(cancelled == 1 && step(kernel)->counts.timers_skipped == 1);
    OK(tw_kernel_shutdown(kernel));
    NOTED("scope 3 cancelled 2 0 fired 0 skipped 1 reset 4");
    OK(tw_kernel_destroy(kernel));
}

static void a_map_s_timers_wait_while_it_loads_and_while_it_is_left(void) {
    tw_kernel *kernel = create(NULL);
    tw_timer_kind kind = add_noting_kind(kernel, "note");
    tw_scope map;
    size_t cancelled;
    OK(tw_scope_open(kernel, NULL, "map", true, &map));
    start(kernel, &map, kind, 10 * MS, 1);
    start(kernel, &map, kind, 20 * MS, 2);
    start(kernel, &map, kind, 90 * MS, 3);
    step(kernel);
    NOTED("");
    OK(tw_scope_begin(kernel, map));
    step(kernel);
    NOTED("1");
    OK(tw_scope_park_timers(kernel, map, "cave"));
    OK(tw_scope_end(kernel, map));
    for (int steps = 0; steps < 10; steps++) step(kernel);
    OK(tw_scope_open(kernel, NULL, "map", false, &map));
    OK(tw_scope_restore_timers(kernel, map, "cave", false));
    step(kernel);
    NOTED("2");
    OK(tw_timer_cancel_kind(kernel, kind, &cancelled));
    CHECK(cancelled == 1);
    OK(tw_kernel_destroy(kernel));
}

// Notes each timer's number and adds 10 to it. Timer 1 starts a timer 5.
static void note_expiries(tw_kernel *kernel, void *user, const tw_expiries *due) {
    (void)user;
    note("[");
    for (size_t place = 0; place < due->count; place++) {
        const tw_expired_timer *expired = &due->timers[place];
        uint32_t *number = expired->payload;
        CHECK(expired->due_ns + 10 * MS > due->now_ns && expired->due_ns <= due->now_ns && expired->missed == 0);
        OK(tw_timer_prefetch(kernel, expired->timer));
        if (*number == 1) start(kernel, NULL, due->kind, 0, 5);
        if (*number == 12) OK(tw_timer_cancel(kernel, expired->timer));
        note_number(*number);
        *number += 10;
    }
    note("]");
}

static void a_batched_kind_gets_each_scope_s_expiries_in_order_after_the_others(void) {
    CONFIG(tw_kernel_config, settings);
    settings.identity = 7;
    tw_kernel *kernel = create(&settings);
    CONFIG(tw_timer_kind_config, config);
    config.name = "volley";
    config.payload_size = sizeof(uint32_t);
    tw_timer_kind volley, single = add_noting_kind(kernel, "single");
    tw_scope map;
    uint32_t repeater = 2;
    OK(tw_timer_kind_add_batched(kernel, &config, note_expiries, &volley));
    OK(tw_scope_open(kernel, NULL, "map", false, &map));
    start(kernel, &map, volley, 1 * MS, 3);
    OK(tw_timer_start_repeating(kernel, NULL, volley, 3 * MS, 10 * MS, false, &repeater, sizeof repeater, NULL));
    start(kernel, NULL, volley, 2 * MS, 1);
    OK(tw_timer_cancel(kernel, start(kernel, NULL, volley, 2 * MS, 4)));
    start(kernel, NULL, single, 9 * MS, 9);
    step(kernel);
    NOTED("9 [ 1 2 ] [ 3 ]");
    OK(tw_kernel_step(kernel, 5 * MS));
    NOTED("[ 5 12 ]");
    step(kernel);
    NOTED("");
    OK(tw_kernel_destroy(kernel));
}

static void a_batched_kind_needs_its_own_callback_and_no_other(void) {
    tw_kernel *kernel = create(NULL);
    int destroyed = 0;
    CONFIG(tw_timer_kind_config, config);
    config.name = "volley";
    config.user = &destroyed;
    config.destroy = count;
    tw_timer_kind kind;
    GIVES(TW_ERROR_NULL, tw_timer_kind_add_batched(kernel, &config, NULL, &kind));
    HAS(tw_kernel_error(kernel), "on_expiries");
    config.on_expiry = note_missed;
    GIVES(TW_ERROR_ARGUMENT, tw_timer_kind_add_batched(kernel, &config, note_expiries, &kind));
    CHECK(destroyed == 2);
    OK(tw_kernel_destroy(kernel));
}

static void frames_become_whole_steps(void) {
    CONFIG(tw_kernel_config, config);
    config.tick_rate_hz = 100;
    tw_kernel *kernel = create(&config);
    uint32_t steps;
    uint64_t period_ns, dropped_ns;
    OK(tw_kernel_period(kernel, &period_ns));
    OK(tw_kernel_steps_due(kernel, 25 * MS, &steps, NULL));
    CHECK(period_ns == 10 * MS && steps == 2);
    OK(tw_kernel_steps_due(kernel, 95 * MS, &steps, &dropped_ns));
    CHECK(steps == 8 && dropped_ns == 20 * MS);
    OK(tw_kernel_destroy(kernel));
}

int main(void) {
    a_payload_of_any_size_is_kept_and_may_be_changed();
    a_clock_can_be_sped_up_held_and_skipped();
    each_timer_ends_once_and_says_how();
    a_map_s_timers_wait_while_it_loads_and_while_it_is_left();
    a_batched_kind_gets_each_scope_s_expiries_in_order_after_the_others();
    a_batched_kind_needs_its_own_callback_and_no_other();
    frames_become_whole_steps();
    return 0;
}
