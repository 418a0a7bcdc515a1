// A C host with its own main loop. Three threads batter four gates, which a timer repairs.
//
//     cc siege.c -pthread $(pkg-config --cflags --libs tickwright)

#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <tickwright.h>
#include <time.h>

enum { GATES = 4, THREADS = 3, HITS_EACH = 2000, DAMAGE_CHANGED = 1 };

typedef struct {
    tw_object gate;
    uint32_t damage;
} Hit;

// The host's own data, in its own layout. Only the tick thread touches it.
typedef struct {
    uint32_t damage[GATES];
    uint32_t hits, repaired;
} World;

typedef struct {
    pthread_t thread;
    tw_lane *lane;
    tw_event_type hit;
    const tw_object *gates;
} Producer;

static void require(tw_result result, const char *message) {
    if (result != TW_OK) {
        fprintf(stderr, "%s: %s\n", tw_result_message(result), message);
        exit(EXIT_FAILURE);
    }
}

static void check(tw_kernel *kernel, tw_result result) { require(result, tw_kernel_error(kernel)); }

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static void *produce(void *user) {
    const Producer *producer = user;
    for (uint32_t nth = 0; nth < HITS_EACH; nth++) {
        Hit hit = {producer->gates[nth % GATES], 2};
        // This waits while the lane is full, and gives up once the kernel has closed it.
        if (tw_lane_push_blocking(producer->lane, producer->hit, &hit, sizeof hit) != TW_OK) break;
    }
    return NULL;
}

static void on_hit(tw_kernel *kernel, void *user, const void *event) {
    World *world = user;
    const Hit *hit = event;
    world->damage[hit->gate.index] += hit->damage;
    world->hits++;
    check(kernel, tw_object_mark(kernel, hit->gate, DAMAGE_CHANGED));
}

static void on_repair(tw_kernel *kernel, void *user, const tw_expiry *expiry) {
    World *world = user;
    const tw_object *gate = expiry->payload;
    if (world->damage[gate->index] > 0) {
        world->damage[gate->index]--;
        world->repaired++;
        check(kernel, tw_object_mark(kernel, *gate, DAMAGE_CHANGED));
    }
}

static void on_log(void *user, tw_log_level level, const char *message) {
    fprintf(user, "[%" PRIu32 "] %s\n", level, message);
}

static tw_kernel *create_kernel(void) {
    tw_kernel_config config;
    require(tw_kernel_config_defaults(&config, sizeof config), "the library is older than its header");
    config.tick_rate_hz = 128;
    config.log = on_log;
    config.user = stderr;
    tw_kernel *kernel;
    tw_error error;
    require(tw_kernel_create(&config, &kernel, &error), error.message);
    return kernel;
}

static tw_event_type add_hits(tw_kernel *kernel, World *world) {
    tw_event_config config;
    tw_event_config_defaults(&config, sizeof config);
    config.name = "siege.hit";
    config.size = sizeof(Hit);
    config.target_offset = offsetof(Hit, gate);
    tw_event_type hit;
    check(kernel, tw_event_register(kernel, &config, &hit));
    check(kernel, tw_listener_add(kernel, NULL, hit, 0, on_hit, world, NULL, NULL));
    return hit;
}

static void add_gates(tw_kernel *kernel, World *world, tw_object gates[GATES]) {
    tw_timer_kind_config config;
    tw_timer_kind_config_defaults(&config, sizeof config);
    config.name = "repair";
    config.payload_size = sizeof(tw_object);
    config.object_offset = 0;
    config.on_expiry = on_repair;
    config.user = world;
    tw_timer_kind repair;
    check(kernel, tw_timer_kind_add(kernel, &config, &repair));

    const uint64_t period_ns = 20000000;
    for (tw_object *gate = gates; gate < gates + GATES; gate++) {
        check(kernel, tw_object_create(kernel, gate));
        check(kernel, tw_timer_start_repeating(kernel, NULL, repair, period_ns, period_ns, false, gate, sizeof *gate, NULL));
    }
}

static void start_producer(tw_kernel *kernel, const char *name, Producer *producer) {
    tw_lane_config config;
    tw_lane_config_defaults(&config, sizeof config);
    config.name = name;
    config.capacity_bytes = 4096; // Small, so that the producers have to wait.
    tw_error error;
    require(tw_lane_open(kernel, &config, &producer->lane, &error), error.message);
    if (pthread_create(&producer->thread, NULL, produce, producer) != 0) require(TW_ERROR_SYSTEM, name);
}

// Returns how many changes there would have been to send to clients.
static size_t run(tw_kernel *kernel, const World *world) {
    uint64_t period_ns, last_frame_ns = now_ns();
    size_t updates = 0;
    check(kernel, tw_kernel_period(kernel, &period_ns));
    while (world->hits < THREADS * HITS_EACH) {
        nanosleep(&(struct timespec){0, 2000000}, NULL); // The rest of a frame.
        uint64_t frame_ns = now_ns() - last_frame_ns;
        last_frame_ns += frame_ns;

        uint32_t steps;
        check(kernel, tw_kernel_steps_due(kernel, frame_ns, &steps, NULL));
        while (steps-- > 0) {
            const tw_change *changes;
            size_t count;
            check(kernel, tw_kernel_step(kernel, period_ns));
            check(kernel, tw_object_changes(kernel, &changes, &count));
            updates += count;
        }
    }
    return updates;
}

int main(void) {
    World world = {{0}, 0, 0};
    tw_object gates[GATES];
    tw_kernel *kernel = create_kernel();
    tw_event_type hit = add_hits(kernel, &world);
    add_gates(kernel, &world, gates);

    const char *names[THREADS] = {"network", "ai", "physics"};
    Producer producers[THREADS];
    for (int nth = 0; nth < THREADS; nth++) {
        producers[nth] = (Producer){.hit = hit, .gates = gates};
        start_producer(kernel, names[nth], &producers[nth]);
    }
    size_t updates = run(kernel, &world);

    // Shutting down closes the lanes, so no producer is left waiting to be joined.
    check(kernel, tw_kernel_shutdown(kernel));
    for (int nth = 0; nth < THREADS; nth++) {
        pthread_join(producers[nth].thread, NULL);
        tw_lane_destroy(producers[nth].lane);
    }
    tw_stats stats;
    require(tw_stats_read(kernel, &stats, sizeof stats), "statistics");
    tw_kernel_destroy(kernel);

    uint32_t damage = 0;
    for (int gate = 0; gate < GATES; gate++) damage += world.damage[gate];
    printf("tickwright %s: %" PRIu32 " hits in %" PRIu64 " ticks, %" PRIu32 " repaired, %zu updates, %" PRIu64 " refused\n",
           tw_version_text(), world.hits, stats.tick, world.repaired, updates, stats.pushes_refused);
    return damage + world.repaired == 2 * world.hits && updates > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
