// Tickwright, a lock-free, multithreaded simulation kernel. C99 or C++.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// Threads. A kernel has one tick thread at a time: whichever the host steps it on. It may move to
// another, if the host orders that as it would for any data. Each function names its threads.
// Callbacks run on the tick thread unless they say otherwise, and get the same `tw_kernel` pointer.
//
// Results. Outputs come last, and are written only on success. `tw_kernel_error` tells why a function
// of the tick thread failed, and `tw_result_message` what any result means. No panic leaves a function.
//
// Pointers are checked for null, and are otherwise trusted. None is kept after its call, but for user
// data and a section's block. Text is UTF-8 up to a zero; on Unix a path may be any bytes. Text that a
// function gives back lasts until the next function that gives text, unless it says otherwise.
//
// Handles are small structs, and all zero is null. A null, stale or foreign one is an error. Objects and
// timers are the same in every run, so theirs are foreign only to a kernel of another `identity`. The others
// belong to one run, so keep them out of what is saved.
//
// Configs start from their defaults function, which sets `struct_size`.
//
// Payloads are copied as plain bytes, and are saved, recorded and hashed as such. They must hold no
// pointer, and their padding must be zero.
//
// Callbacks must return: no exception and no `longjmp` may leave one. `tw_callback_fail` reports a failure.
//
// Memory comes from the system's `malloc`. The library replaces no allocator, and has no global state.

#ifndef TICKWRIGHT_H
#define TICKWRIGHT_H

// Made by cbindgen. Change the Rust source, and run the tests with TICKWRIGHT_UPDATE_REFERENCE=1.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// This header's version: major × 1,000,000 + minor × 1,000 + patch.
#define TW_VERSION 1000

// For a payload that holds no object.
#define TW_NO_OFFSET 4294967295

// The largest payload of a timer.
#define TW_MAX_TIMER_PAYLOAD 256

// The largest state of a handler's instance.
#define TW_MAX_HANDLER_STATE 65536

// How a call went. No number ever changes its meaning, and later versions may add more.
enum tw_result
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : int32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The call did its work.
    TW_OK = 0,
    // A pointer or a handle is null.
    TW_ERROR_NULL = 1,
    // An argument or a setting is out of its range, or is not UTF-8.
    TW_ERROR_ARGUMENT = 2,
    // A struct's `struct_size` is none that this library knows.
    TW_ERROR_STRUCT_SIZE = 3,
    // The handle is of something that has ended, or is another kernel's object or timer.
    TW_ERROR_STALE = 4,
    // The handle belongs to another kernel.
    TW_ERROR_FOREIGN = 5,
    // The payload is not of the size that its type was given.
    TW_ERROR_PAYLOAD_SIZE = 6,
    // This cannot be called from inside that callback.
    TW_ERROR_IN_CALLBACK = 7,
    // This can be called only from inside a callback.
    TW_ERROR_NO_CALLBACK = 8,
    // There is no room until the next step.
    TW_ERROR_FULL = 9,
    // Other threads are using all the rings of a shared lane that have room.
    TW_ERROR_BUSY = 10,
    // The lane is closed, or its kernel has halted or is gone.
    TW_ERROR_CLOSED = 11,
    // It would not fit even an empty lane or queue.
    TW_ERROR_TOO_LARGE = 12,
    // One of the kernel's limits is reached.
    TW_ERROR_LIMIT = 13,
    // The name breaks the rule for its sort.
    TW_ERROR_INVALID_NAME = 14,
    // Something else has that name.
    TW_ERROR_NAME_TAKEN = 15,
    // Nothing has that name.
    TW_ERROR_UNKNOWN_NAME = 16,
    // A scope may not hear that event.
    TW_ERROR_NOT_GRANTED = 17,
    // A file could not be read or written.
    TW_ERROR_FILE = 18,
    // A table, a config file, a payload or a value is wrong.
    TW_ERROR_CONTENT = 19,
    // A command of the console did not do its work.
    TW_ERROR_COMMAND = 20,
    // It is no good save or journal.
    TW_ERROR_DAMAGED = 21,
    // Some of the state could not be saved or recorded.
    TW_ERROR_CANNOT_STORE = 22,
    // The stored state does not fit this kernel.
    TW_ERROR_CANNOT_LOAD = 23,
    // The replay did not do what was recorded.
    TW_ERROR_DIVERGED = 24,
    // The step ran, and a callback failed or panicked in it or before it.
    TW_ERROR_FAULT = 25,
    // The kernel has halted or shut down.
    TW_ERROR_SHUT_DOWN = 26,
    // The system refused something, such as a thread.
    TW_ERROR_SYSTEM = 27,
    // The library panicked, which is a bug in it or in a Rust plugin.
    TW_ERROR_PANIC = 28,
    // The tick thread cannot wait for room, since only its own steps make any.
    TW_ERROR_TICK_THREAD = 29,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum tw_result tw_result;
#else
typedef int32_t tw_result;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Events of any types that become visible whole, in one step. It keeps its buffer when emptied.
typedef struct tw_batch tw_batch;

// A kernel, with all that it keeps for a C host.
typedef struct tw_kernel tw_kernel;

// A bounded ring from other threads to the tick thread. Its producer is one thread at a time, or for a
// shared lane any number at once. It may outlive its kernel.
typedef struct tw_lane tw_lane;

// A journal that is being played into a kernel. That kernel is made with it as the config's `replay`,
// and has the event types, listeners, kinds, modules and sections of the one that was recorded.
typedef struct tw_replay tw_replay;

// All of a kernel's state, in memory, to roll back to any number of times. One thread uses it at a time.
typedef struct tw_snapshot tw_snapshot;

// A named setting that saves keep, and that any thread reads without a lock. It lasts as long as its
// kernel. A change raises "cvar.changed." with its name.
typedef struct tw_variable tw_variable;

// Where a section is being written to.
typedef struct tw_writer tw_writer;

// What a kernel does after a callback has failed. It reports the fault in any case.
typedef uint32_t tw_fault_policy;

// How severe a message is. The lower, the worse.
typedef uint32_t tw_log_level;

// Gets one message, on the tick thread. It cannot use the kernel.
typedef void (*tw_log_fn)(void *user, tw_log_level level, const char *message);

// Is told as a zone begins, and returns any number, such as the profiler's own handle. `name` is
// "step", a phase's or a module's, cut to 63 bytes, and lasts for this call.
//
// It runs on the tick thread, or on that of a Rust plugin's worker, and cannot use the kernel.
typedef uint64_t (*tw_zone_begin_fn)(void *user, const char *name, uint64_t tick);

// Is told as a zone ends, with the number that its beginning gave. A thread's zones nest.
typedef void (*tw_zone_end_fn)(void *user, uint64_t begun);

// Frees user data. It is called exactly once, even if the call that was given it fails, unless that
// could not read its config.
//
// It runs on the tick thread, just before the outermost function returns, and may call any that
// can be called between steps, other than `tw_kernel_destroy`.
typedef void (*tw_destroy_fn)(void *user);

// A kernel's settings.
typedef struct tw_kernel_config {
    // Set by the defaults function.
    size_t struct_size;
    // The seed of all random streams.
    uint64_t seed;
    // The most time that one step may pass; 250 ms by default. The rest is dropped and reported.
    uint64_t max_elapsed_ns;
    // The size of lanes that do not state their own; 256 KiB by default.
    size_t lane_capacity_bytes;
    // The most lanes at one time; 256 by default.
    size_t max_lanes;
    // The limit on published events that wait for delivery; 16 MiB by default.
    size_t max_queue_bytes;
    // Steps per second, from 1 to 1,000,000; 60 by default.
    uint32_t tick_rate_hz;
    // The most timers that expire in one step; 500 by default.
    uint32_t timer_cap;
    // The most events raised by callbacks that one step delivers; 100,000 by default.
    uint32_t cascade_budget;
    // The most objects alive at one time; 1,048,576 by default.
    uint32_t max_objects;
    // The most pending timers; 16,777,216 by default.
    uint32_t max_timers;
    // `TW_FAULT_HALT` by default.
    tw_fault_policy fault_policy;
    // The least severe messages that `log` gets; `TW_LOG_INFO` by default.
    tw_log_level log_level;
    // Give kernels different ones, and each refuses the others' objects and timers. Those handles are
    // state, so a save or a journal loads only under the identity that wrote it. 0 by default, or
    // with `replay` that of the recording.
    uint16_t identity;
    // If not null, the settings that a step's result depends on are those of this recording.
    struct tw_replay *replay;
    // Gets faults, warnings and printed lines. Without it nothing is written anywhere.
    tw_log_fn log;
    // Is told as a step, a phase or a module begins.
    tw_zone_begin_fn zone_begin;
    // Is told as that ends.
    tw_zone_end_fn zone_end;
    // For those three.
    void *user;
    // Frees `user`, last of all, inside `tw_kernel_destroy`. It must not use the kernel.
    tw_destroy_fn destroy;
} tw_kernel_config;

// Room for the message of a failure that has no tick thread to keep it; see `tw_kernel_error`.
typedef struct tw_error {
    // UTF-8 up to a zero, cut to fit.
    char message[512];
} tw_error;

// Counters, for one step or for all.
typedef struct tw_counts {
    // Events taken from lanes or published, including the skipped and the unheard.
    uint64_t events;
    // Events whose target or scope was gone.
    uint64_t events_skipped;
    // Events that had no listener.
    uint64_t events_unheard;
    // Events for a Rust plugin's workers or network, and replies of the console, that were dropped.
    uint64_t events_unsent;
    // Events that the queue had no room for.
    uint64_t publishes_refused;
    // Expiries of timers, including the skipped.
    uint64_t timers_expired;
    // Timers that came due after their object was destroyed.
    uint64_t timers_skipped;
    // Timers that could not be started.
    uint64_t timers_refused;
    // Objects reported as changed.
    uint64_t objects_changed;
    // Objects that could not be created.
    uint64_t objects_refused;
    // Callbacks that failed.
    uint64_t faults;
    // For later versions.
    uint64_t reserved[13];
} tw_counts;

// Wall time by phase, for one step or for all.
typedef struct tw_phase_times {
    // All phases, those of Rust plugins too.
    uint64_t total_ns;
    // Adopting files that have changed.
    uint64_t reloads_ns;
    // Draining lanes and dispatching.
    uint64_t events_ns;
    // Expiring timers, with the events they raise.
    uint64_t timers_ns;
    // Running modules, with the events they raise.
    uint64_t modules_ns;
    // Collecting what was marked.
    uint64_t collapse_ns;
    // Recording.
    uint64_t journal_ns;
    // For later versions.
    uint64_t reserved[9];
} tw_phase_times;

// What the console has to say to a line that came through a lane.
typedef struct tw_reply {
    // The line, or its first 200 characters.
    const char *line;
    // The answer or the error.
    const char *text;
    // Which of the two.
    bool succeeded;
} tw_reply;

// What one step did. Later versions may add fields at the end.
typedef struct tw_step_report {
    // The step's number.
    uint64_t tick;
    // What happened in it, and in the host's calls since the step before.
    struct tw_counts counts;
    // How long its phases took.
    struct tw_phase_times phases;
    // Timers that the cap held back.
    uint64_t timer_backlog;
    // Events that the cascade budget held back.
    uint64_t events_deferred;
    // The part of the elapsed time beyond `max_elapsed_ns`.
    uint64_t dropped_ns;
    // The first 64 faults, each with its culprit and its message.
    const char *const *faults;
    // How many of those there are.
    size_t fault_count;
    // The console's replies, up to 1,024.
    const struct tw_reply *replies;
    // How many of those there are.
    size_t reply_count;
    // Whether a fault has halted the kernel, in this step or before.
    bool halted;
    // Whether the step was paused.
    bool paused;
} tw_step_report;

// A module, or a scope's clean-up.
typedef void (*tw_callback_fn)(struct tw_kernel *kernel, void *user);

// An event type's declaration. Its events are plain bytes, which are copied.
typedef struct tw_event_config {
    // Set by the defaults function.
    size_t struct_size;
    // Words of a-z, 0-9 and _, joined by dots. Saves and journals know the type by it.
    const char *name;
    // `sizeof` an event, from 0 to 16 MiB.
    size_t size;
    // What listeners get it aligned to; 8 by default. Up to that, they read it where it lies.
    size_t alignment;
    // `offsetof` the `tw_object` that it is aimed at, or by default `TW_NO_OFFSET`. No listener is
    // called once that object is gone.
    uint32_t target_offset;
    // Scopes may not listen to it.
    bool engine_only;
    // Zero, so that the struct has no padding at its end.
    uint8_t reserved[3];
} tw_event_config;

// An event type.
typedef struct tw_event_type {
    // Opaque.
    uint64_t owner;
    // Opaque.
    uint64_t id;
} tw_event_type;

// A scope.
typedef struct tw_scope {
    // Opaque.
    uint64_t owner;
    // Opaque.
    uint64_t id;
} tw_scope;

// Gets one event, which lasts for this call.
typedef void (*tw_listener_fn)(struct tw_kernel *kernel, void *user, const void *event);

// A listener.
typedef struct tw_listener {
    // Opaque.
    uint64_t owner;
    // Opaque.
    uint64_t id;
} tw_listener;

// An event of any type. It lasts for the call that gets it.
typedef struct tw_any_event {
    // Its full name, such as "cvar.changed.physics.gravity".
    const char *name;
    // The fields of a Rust type that has a codec, as a JSON object. Otherwise null.
    const char *json;
    // The bytes of a type that C has registered. Otherwise null.
    const void *data;
    // How many of those there are.
    size_t size;
} tw_any_event;

// Gets one event of any type.
typedef void (*tw_topic_fn)(struct tw_kernel *kernel, void *user, const struct tw_any_event *event);

// An object. Its `index` is dense from zero, for the host's own arrays.
//
// It is simulation state: the same in every run, so events, timers and sections may hold it.
typedef struct tw_object {
    // Its slot, which is reused.
    uint32_t index;
    // Tells it from the slot's other objects.
    uint32_t generation;
} tw_object;

// A lane's declaration.
typedef struct tw_lane_config {
    // Set by the defaults function.
    size_t struct_size;
    // For the statistics. It need not be unique.
    const char *name;
    // From 64 bytes to 512 MiB, rounded up to a power of two; by default 0, for the kernel's setting.
    // An event takes its own size, rounded up to 8 bytes, plus 16.
    size_t capacity_bytes;
    // By default 0, for one producer. From 1 to 64, any threads share the lane, which has that many
    // rings of that capacity: give it as many as threads push at one instant. A push then takes 24
    // bytes more, and one that returns before another begins is delivered first.
    uint32_t shared_rings;
    // Zero, so that the struct has no padding at its end.
    uint32_t reserved;
} tw_lane_config;

// A clock.
typedef struct tw_clock {
    // Opaque.
    uint64_t owner;
    // Opaque.
    uint64_t id;
} tw_clock;

// A timer. Like an object, it is simulation state.
typedef struct tw_timer {
    // Opaque.
    uint64_t id;
} tw_timer;

// A kind of timer.
typedef struct tw_timer_kind {
    // Opaque.
    uint64_t owner;
    // Opaque.
    uint64_t id;
} tw_timer_kind;

// What a timer's callback is told. Later versions may add fields at the end.
typedef struct tw_expiry {
    // Its handle. A repeating timer can be cancelled with it; a one-shot has ended.
    struct tw_timer timer;
    // Its kind, for starting another.
    struct tw_timer_kind kind;
    // When it was due, on its clock.
    uint64_t due_ns;
    // What its clock showed when this step's expiries began.
    uint64_t now_ns;
    // For a coalescing timer, the later periods that have passed too.
    uint64_t missed;
    // Its data, aligned to 8. A repeating timer keeps any change for its next expiry.
    void *payload;
} tw_expiry;

// Is called as a timer expires, within the timer's scope.
typedef void (*tw_expiry_fn)(struct tw_kernel *kernel, void *user, const struct tw_expiry *expiry);

// How a timer ended.
typedef uint32_t tw_timer_end;

// Is called once for each timer, however it ends, unless the kernel halts or is merely destroyed.
typedef void (*tw_timer_end_fn)(struct tw_kernel *kernel,
                                void *user,
                                struct tw_timer timer,
                                tw_timer_end how,
                                const void *payload);

// The declaration of a kind of timer. Its timers hold plain bytes, never a pointer.
typedef struct tw_timer_kind_config {
    // Set by the defaults function.
    size_t struct_size;
    // What saves and journals know it by.
    const char *name;
    // The name of its clock, or by default null for the real one.
    const char *clock;
    // `sizeof` a payload, from 0 to `TW_MAX_TIMER_PAYLOAD`.
    size_t payload_size;
    // `offsetof` a `tw_object` in the payload, or by default `TW_NO_OFFSET`. A timer whose object is
    // gone when it is due ends without `on_expiry`.
    uint32_t object_offset;
    // Saves keep its timers, as they do by default.
    bool persistent;
    // Must be set, but null for a batched kind.
    tw_expiry_fn on_expiry;
    // May be null.
    tw_timer_end_fn on_end;
    // For the callbacks.
    void *user;
    // Frees `user` when the kernel is destroyed.
    tw_destroy_fn destroy;
} tw_timer_kind_config;

// One of the timers in `tw_expiries`. They lie in an array, so this never grows.
typedef struct tw_expired_timer {
    // Its handle. A repeating timer can be cancelled with it; a one-shot has ended.
    struct tw_timer timer;
    // When it was due, on its clock.
    uint64_t due_ns;
    // For a coalescing timer, the later periods that have passed too.
    uint64_t missed;
    // Its data, aligned to 8. A repeating timer keeps any change for its next expiry.
    void *payload;
} tw_expired_timer;

// What a batched kind's callback is told. Later versions may add fields at the end.
typedef struct tw_expiries {
    // The timers' kind, for starting more.
    struct tw_timer_kind kind;
    // What their clock showed when this step's expiries began.
    uint64_t now_ns;
    // The timers, by deadline and then by creation.
    const struct tw_expired_timer *timers;
    // At least one.
    size_t count;
} tw_expiries;

// Is called with a step's expiries of a batched kind, within their scope.
typedef void (*tw_expiries_fn)(struct tw_kernel *kernel, void *user, const struct tw_expiries *expiries);

// A living object, and all that was marked on it in one pass.
typedef struct tw_change {
    // The object.
    struct tw_object object;
    // The union of its marks.
    uint32_t mask;
} tw_change;

// How an execution went.
typedef uint32_t tw_status;

// A tag, which a row of a table maps to a handler.
typedef struct tw_tag {
    // Opaque.
    uint64_t owner;
    // Opaque.
    uint64_t id;
} tw_tag;

// A tag to execute. All but the tag may be zero. This struct will never grow.
typedef struct tw_call {
    // The tag that is asked for, also where a wildcard's row serves it.
    struct tw_tag tag;
    // Who caused it.
    struct tw_object instigator;
    // Whom it is about.
    struct tw_object target;
    // The type of the payload.
    struct tw_event_type payload_type;
    // An event, which is borrowed and not published. A handler is not shown one of a Rust type.
    const void *payload;
    // Its size.
    size_t payload_size;
} tw_call;

// Does a row's work, outside any scope. `args` is the row's, and `state` the instance's: null if it has
// none, and otherwise aligned to 8 and zero at first. `tw_callback_explain` gives a reason.
typedef tw_status (*tw_handler_fn)(struct tw_kernel *kernel,
                                   void *user,
                                   const struct tw_call *call,
                                   const char *args,
                                   void *state);

// Says whether a row's args are good, and if not may say why in `error`. It cannot use the kernel,
// and runs on the thread that watches files too, at any time.
typedef bool (*tw_check_args_fn)(void *user, const char *args, struct tw_error *error);

// The declaration of a handler.
typedef struct tw_handler_config {
    // Set by the defaults function.
    size_t struct_size;
    // What rows call it: words of a-z, 0-9 and _, joined by dots.
    const char *name;
    // The plain bytes that an instance remembers, for as long as its row's lifecycle says, from 0 to
    // `TW_MAX_HANDLER_STATE`. Saves keep them. Making an instance that has any allocates.
    size_t state_size;
    // Must be set.
    tw_handler_fn run;
    // If null, any args are good.
    tw_check_args_fn check_args;
    // For the callbacks.
    void *user;
    // Frees `user` when the kernel is destroyed.
    tw_destroy_fn destroy;
} tw_handler_config;

// Gets the rest of a command's line, and returns whether it did its work. `tw_callback_explain` gives
// the answer or the error.
typedef bool (*tw_command_fn)(struct tw_kernel *kernel, void *user, const char *args);

// Writes a section, and returns whether it could. If not, it may say why in `error`. Equal states
// must give equal bytes, so write no pointers and no padding.
typedef bool (*tw_section_write_fn)(void *user, struct tw_writer *writer, struct tw_error *error);

// Says whether stored bytes can be read, and changes nothing. If not, it may say why in `error`.
typedef bool (*tw_section_check_fn)(void *user,
                                    uint32_t version,
                                    const void *data,
                                    size_t size,
                                    struct tw_error *error);

// Puts stored bytes into the host's world, once all sections have passed their checks. They are
// aligned to 8. For an optional section that was not stored, `data` is null.
typedef void (*tw_section_read_fn)(void *user, uint32_t version, const void *data, size_t size);

// The declaration of a section: either one block of plain bytes, or `write` and `read`. Its callbacks
// run on the tick thread, and cannot use the kernel.
typedef struct tw_section_config {
    // Set by the defaults function.
    size_t struct_size;
    // Words of a-z, 0-9 and _, joined by dots.
    const char *name;
    // The block, which must last as long as the kernel.
    void *block;
    // Its size. A stored block of another size or version is refused.
    size_t block_size;
    // Is stored with the bytes. Raise it when their format changes.
    uint32_t version;
    // Older saves may lack it. A block then gets the bytes that it has now.
    bool optional;
    // It is stored and restored, but left out of the state's hash.
    bool unhashed;
    // Without a block, this must be set.
    tw_section_write_fn write;
    // If null, only this version is read.
    tw_section_check_fn check;
    // Without a block, this must be set.
    tw_section_read_fn read;
    // For the callbacks.
    void *user;
    // Frees `user` when the kernel is destroyed.
    tw_destroy_fn destroy;
} tw_section_config;

// How a run is recorded.
typedef struct tw_record_config {
    // Set by the defaults function.
    size_t struct_size;
    // Steps between two hashes of the state, or 0 for one at the end only. The default, 600, leaves out the
    // largest sections while all take over 512 KiB.
    uint64_t hash_every_steps;
    // Steps between two of the snapshots that a replay seeks to, or 0 for none. The default, 3,600, takes
    // none while the sections take over 512 KiB.
    uint64_t snapshot_every_steps;
    // How far the disk may fall behind before the recording stops with a fault; 256 MiB by default.
    size_t max_backlog_bytes;
    // Anything that the host needs to set a kernel up for the replay.
    const void *note;
    // Its size.
    size_t note_size;
} tw_record_config;

// What a journal holds, and how far it has been played.
typedef struct tw_replay_info {
    // The whole steps in it.
    uint64_t steps;
    // Those that lie behind.
    uint64_t position;
    // The recording's note, which lasts as long as the replay.
    const void *note;
    // Its size.
    size_t note_size;
    // The recording never finished, as after a crash.
    bool cut_short;
    // Zero, so that the struct has no padding at its end.
    uint8_t reserved[7];
} tw_replay_info;

// A kernel as of the end of one step. It depends on wall time and on other threads, so simulation
// code that reads it is no longer reproducible.
typedef struct tw_stats {
    // That step.
    uint64_t tick;
    // Its time on the real clock.
    uint64_t now_ns;
    // Counters since the start.
    struct tw_counts counts;
    // Its phases.
    struct tw_phase_times last_phases;
    // All steps' phases.
    struct tw_phase_times total_phases;
    // Living objects.
    uint64_t objects;
    // Listeners, the library's own too.
    uint64_t listeners;
    // Open scopes.
    uint64_t scopes;
    // Timers that have not ended.
    uint64_t timers_pending;
    // Timers that the cap held back.
    uint64_t timer_backlog;
    // Pushes refused by any lane there ever was, up to now.
    uint64_t pushes_refused;
} tw_stats;

// One lane, now. For a shared one, the sums over its rings.
typedef struct tw_lane_stats {
    // Its name, cut to fit.
    char name[64];
    // Its size.
    uint64_t capacity_bytes;
    // What it holds.
    uint64_t depth_bytes;
    // The most that it has held.
    uint64_t high_water_bytes;
    // Events that steps have taken from it.
    uint64_t events;
    // Pushes that it refused. A batch counts once.
    uint64_t refused;
    // It takes no more pushes.
    bool closed;
    // Zero, so that the struct has no padding at its end.
    uint8_t reserved[7];
} tw_lane_stats;

// A fault, or a file that could not be reloaded or saved.
#define TW_LOG_ERROR 1

// Something odd, such as a row that overrides another.
#define TW_LOG_WARNING 2

// A printed line, or an execution if the config file asks for those.
#define TW_LOG_INFO 3

// A detail from a Rust plugin.
#define TW_LOG_DEBUG 4

// Go on with whatever it left half done, and call it again next time.
#define TW_FAULT_CONTINUE 0

// Go on without it.
#define TW_FAULT_DISABLE 1

// Close all lanes, call nothing more, and refuse to save.
#define TW_FAULT_HALT 2

// It was a one-shot, and expired.
#define TW_TIMER_FIRED 0

// It came due after its object was destroyed.
#define TW_TIMER_SKIPPED 1

// It was cancelled.
#define TW_TIMER_CANCELLED 2

// Its scope ended.
#define TW_TIMER_SCOPE_ENDED 3

// The kernel was reset, loaded a save or shut down.
#define TW_TIMER_RESET 4

// The handler did its work.
#define TW_STATUS_SUCCESS 0

// It did some, and failed at the rest.
#define TW_STATUS_PARTIAL 1

// It failed. For a condition this means no.
#define TW_STATUS_FAILED 2

// The row is disabled, a condition does not hold, or there was nothing to do.
#define TW_STATUS_SKIPPED 3

// It was not let run, such as too deep or inside itself.
#define TW_STATUS_BLOCKED 4

// No row serves the tag. No handler returns this.
#define TW_STATUS_NOT_FOUND 5

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// What a `tw_result` means in general. The text is never null, and lasts for ever.
//
// Threads: any.
const char *tw_result_message(int32_t result);

// The library's version, as `TW_VERSION` gives the header's. It must be no less than that.
//
// Threads: any.
uint32_t tw_version(void);

// The library's version as text, such as "1.2.3", which lasts for ever.
//
// Threads: any.
const char *tw_version_text(void);

// Fills in the defaults. `struct_size` is `sizeof *config`.
//
// Threads: any.
tw_result tw_kernel_config_defaults(struct tw_kernel_config *config, size_t struct_size);

// Makes a kernel, with the defaults if `config` is null. It starts no thread.
//
// Threads: any.
tw_result tw_kernel_create(const struct tw_kernel_config *config,
                           struct tw_kernel **kernel,
                           struct tw_error *error);

// Closes the lanes for good, and delivers what they had accepted in a step in which no time passes, so
// that a save which follows lacks nothing. Its results are those of `tw_kernel_step`.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_kernel_close_lanes(struct tw_kernel *kernel);

// Ends a kernel without losing what it has accepted: finishes any recording, closes the lanes and
// delivers what they hold, and ends all scopes and timers with their callbacks. Its results are those
// of `tw_kernel_step`. Blocks until saves are written.
//
// Afterwards there are only its report and its statistics to read.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_kernel_shutdown(struct tw_kernel *kernel);

// Frees a kernel, and calls nothing but destroy callbacks. Its lanes stay valid, and are closed.
// Blocks until saves are written. A null kernel is no error.
//
// No other thread may be passing `kernel` to a function, now or later.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_kernel_destroy(struct tw_kernel *kernel);

// Why the latest function of the tick thread that failed on this kernel did so. The text is never
// null, and lasts until the next failure.
//
// Threads: the tick thread, in a callback or not.
const char *tw_kernel_error(struct tw_kernel *kernel);

// Runs one step, in which `elapsed_ns` pass: delivers what was published and what the lanes hold,
// expires timers, runs the modules, and collects what was marked. It takes no lock of its own, and once
// warm allocates nothing, except to pass text to a callback.
//
// `TW_ERROR_FAULT` means that the step has run and its report lists faults. After one has halted the
// kernel, steps do nothing and give `TW_ERROR_SHUT_DOWN`.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_kernel_step(struct tw_kernel *kernel, uint64_t elapsed_ns);

// What the last step did. It lasts until the next one ends.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_kernel_report(struct tw_kernel *kernel, const struct tw_step_report **report);

// Adds a frame's time to an accumulator, and takes out the steps that are due, each of one period.
// Nothing drifts. It gives 8 steps at most, and drops the time beyond that; `dropped_ns` may be null.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_kernel_steps_due(struct tw_kernel *kernel,
                              uint64_t frame_ns,
                              uint32_t *steps,
                              uint64_t *dropped_ns);

// The length of one step at the tick rate. A delay of N periods is N such steps.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_kernel_period(struct tw_kernel *kernel, uint64_t *period_ns);

// The number of the step that is running, or else of the last one. The first is 1.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_kernel_tick(struct tw_kernel *kernel, uint64_t *tick);

// The next number of a random stream that saves and replays keep. Each module has its own.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_kernel_random(struct tw_kernel *kernel, uint64_t *number);

// While a kernel is paused, steps only deliver events: the tick and the clocks stand still.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_kernel_set_paused(struct tw_kernel *kernel, bool paused);

// Starts afresh, as for a new game: ends all timers and objects, drops undelivered events, and sets
// the tick, the clocks and the random streams back. Listeners, scopes, tables and variables stay.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_kernel_reset(struct tw_kernel *kernel);

// Adds a module: code that runs once in every step, after the timers and the modules added before it.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_module_add(struct tw_kernel *kernel,
                        const char *name,
                        tw_callback_fn run,
                        void *user,
                        tw_destroy_fn destroy);

// Has the running callback count as failed when it returns. That is a fault, just as a panic of Rust
// code is: the step reports it, and the fault policy applies.
//
// Threads: the tick thread, in a callback only.
tw_result tw_callback_fail(struct tw_kernel *kernel, const char *message);

// Appends to the answer of the running command, or to the reason for the running handler's status.
//
// Threads: the tick thread, in a callback only.
tw_result tw_callback_explain(struct tw_kernel *kernel, const char *text);

// Fills in the defaults. `struct_size` is `sizeof *config`.
//
// Threads: any.
tw_result tw_event_config_defaults(struct tw_event_config *config, size_t struct_size);

// Registers an event type.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_event_register(struct tw_kernel *kernel,
                            const struct tw_event_config *config,
                            struct tw_event_type *event_type);

// The type that was registered under a name, if its events have `size` bytes.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_event_find(struct tw_kernel *kernel,
                        const char *name,
                        size_t size,
                        struct tw_event_type *event_type);

// Queues a copy of an event. From a callback it is delivered before the phase ends, and otherwise in
// the next step, ahead of the lanes' events. From a scope's callback only that scope hears it.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_event_publish(struct tw_kernel *kernel,
                           struct tw_event_type event_type,
                           const void *event,
                           size_t size);

// Like `tw_event_publish`, for the listeners of one scope, or with null for everybody.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_event_publish_in(struct tw_kernel *kernel,
                              const struct tw_scope *scope,
                              struct tw_event_type event_type,
                              const void *event,
                              size_t size);

// Keeps the current event from its remaining listeners. It does nothing in any other callback.
//
// Threads: the tick thread, in a callback only.
tw_result tw_event_stop(struct tw_kernel *kernel);

// Adds a listener, from the next event on. Higher priorities are called first, and equal ones in the
// order of adding. It runs within `scope` and ends with it, unless that is null. `listener` may be null.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_listener_add(struct tw_kernel *kernel,
                          const struct tw_scope *scope,
                          struct tw_event_type event_type,
                          int32_t priority,
                          tw_listener_fn listen,
                          void *user,
                          tw_destroy_fn destroy,
                          struct tw_listener *listener);

// Removes a listener, which is not called again even for the current event.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_listener_remove(struct tw_kernel *kernel, struct tw_listener listener);

// Like `tw_listener_add`, for the events whose names start with the whole words of `prefix`, such as
// "state.save_finished" or "combat". It comes after the other listeners, and allocates for each event
// that it gives as JSON.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_topic_listen(struct tw_kernel *kernel,
                          const struct tw_scope *scope,
                          const char *prefix,
                          tw_topic_fn listen,
                          void *user,
                          tw_destroy_fn destroy,
                          struct tw_listener *listener);

// Publishes an event of a Rust type, such as "host.loading_started", to everybody. Null `json` stands
// for no fields.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_topic_publish(struct tw_kernel *kernel, const char *name, const char *json);

// One field of an event's `json`: a string without its quotes, and anything else as JSON.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_topic_field(struct tw_kernel *kernel, const char *json, const char *field, const char **text);

// One field of an event's `json` that is an object's handle.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_topic_object(struct tw_kernel *kernel,
                          const char *json,
                          const char *field,
                          struct tw_object *object);

// Opens a scope, such as a map or a mod, inside `parent` unless that is null. A scope hears the
// engine's and the lanes' events, alone hears what it publishes, and owns listeners and timers.
//
// If it is `loading`, its timers stand still until `tw_scope_begin`.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_scope_open(struct tw_kernel *kernel,
                        const struct tw_scope *parent,
                        const char *name,
                        bool loading,
                        struct tw_scope *scope);

// The open scope with this path, such as "module/map".
//
// Threads: the tick thread, in a callback or not.
tw_result tw_scope_find(struct tw_kernel *kernel, const char *path, struct tw_scope *scope);

// Ends a scope's loading, which starts its timers. It does nothing to one that is not loading.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_scope_begin(struct tw_kernel *kernel, struct tw_scope scope);

// Adds a clean-up, which runs once when the scope ends, before those added earlier.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_scope_on_end(struct tw_kernel *kernel,
                          struct tw_scope scope,
                          tw_callback_fn clean_up,
                          void *user,
                          tw_destroy_fn destroy);

// Ends a scope: first its children, then its clean-ups run, then its timers and listeners end. From a
// callback, that happens as soon as the current event, timer or module is done, so its listeners may
// still hear that event.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_scope_end(struct tw_kernel *kernel, struct tw_scope scope);

// Takes a scope's timers out of it, and keeps them under a name, standing still, so that they outlive
// it. Their handles stay valid, and saves keep the persistent ones.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_scope_park_timers(struct tw_kernel *kernel, struct tw_scope scope, const char *name);

// Gives a scope the timers that were parked under a name. If `time_has_passed`, the time in between
// counts for them.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_scope_restore_timers(struct tw_kernel *kernel,
                                  struct tw_scope scope,
                                  const char *name,
                                  bool time_has_passed);

// Fills in the defaults. `struct_size` is `sizeof *config`.
//
// Threads: any.
tw_result tw_lane_config_defaults(struct tw_lane_config *config, size_t struct_size);

// Opens a lane, also while a step runs. Steps drain lanes in the order of opening.
//
// Threads: any.
tw_result tw_lane_open(struct tw_kernel *kernel,
                       const struct tw_lane_config *config,
                       struct tw_lane **lane,
                       struct tw_error *error);

// Refuses further pushes, and wakes the producers that wait. What was accepted is still delivered.
//
// Threads: any.
tw_result tw_lane_close(struct tw_lane *lane);

// Closes and frees a lane that no other thread is using. A null lane is no error.
//
// Threads: any.
tw_result tw_lane_destroy(struct tw_lane *lane);

// Pushes a copy of an event, which the next step to reach the lane delivers. It is wait-free, and
// allocates nothing. The statistics count each `TW_ERROR_FULL`, `BUSY`, `CLOSED` and `TOO_LARGE`.
//
// Threads: the lane's producer.
tw_result tw_lane_push(struct tw_lane *lane, struct tw_event_type event_type, const void *event, size_t size);

// Like `tw_lane_push`, but blocks until there is room or the lane is closed. Only a step makes room,
// so the tick thread gets `TW_ERROR_TICK_THREAD`: at once inside a step, and else after 5 s without a step
// on another thread. Before the first step, the tick thread is the one that made the kernel.
//
// Threads: the lane's producer.
tw_result tw_lane_push_blocking(struct tw_lane *lane,
                                struct tw_event_type event_type,
                                const void *event,
                                size_t size);

// Pushes a line for the console, whose reply is in the report of the step that runs it. Allocates.
//
// Threads: the lane's producer.
tw_result tw_lane_push_command(struct tw_lane *lane, const char *line);

// Pushes a tag to execute. Either object may be all zero. Allocates.
//
// Threads: the lane's producer.
tw_result tw_lane_push_trigger(struct tw_lane *lane,
                               const char *tag,
                               struct tw_object instigator,
                               struct tw_object target);

// Makes an empty batch.
//
// Threads: any.
tw_result tw_batch_create(struct tw_batch **batch);

// Frees a batch with its events. A null batch is no error.
//
// Threads: any, one at a time.
tw_result tw_batch_destroy(struct tw_batch *batch);

// Adds a copy of an event.
//
// Threads: any, one at a time.
tw_result tw_batch_add(struct tw_batch *batch,
                       struct tw_event_type event_type,
                       const void *event,
                       size_t size);

// The room that a batch needs in a lane. It is pushed whole, so keep it within the lane's capacity.
//
// Threads: any, one at a time.
tw_result tw_batch_size(struct tw_batch *batch, size_t *size_bytes);

// Drops a batch's events.
//
// Threads: any, one at a time.
tw_result tw_batch_clear(struct tw_batch *batch);

// Pushes all of a batch's events and empties it, or else leaves it whole. It is wait-free unless
// `blocking`, with which it waits as `tw_lane_push_blocking` does.
//
// Threads: the lane's producer.
tw_result tw_lane_push_batch(struct tw_lane *lane, struct tw_batch *batch, bool blocking);

// Adds a clock, at zero and at normal speed. There may be 64.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_clock_add(struct tw_kernel *kernel, const char *name, struct tw_clock *clock);

// The clock with this name: "real", "game", "animation", or one that was added. The real one is the
// sum of what the steps were given, and cannot be held, skipped or given a speed.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_clock_find(struct tw_kernel *kernel, const char *name, struct tw_clock *clock);

// What a clock shows, which is the same in all phases of a step.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_clock_time(struct tw_kernel *kernel, struct tw_clock clock, uint64_t *time_ns);

// From the next step on, `passes` units of the clock's time go by in `per` units of real time.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_clock_set_speed(struct tw_kernel *kernel, struct tw_clock clock, uint32_t passes, uint32_t per);

// Stops a clock and its timers at once, until each named hold is released as often as it was made.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_clock_hold(struct tw_kernel *kernel, struct tw_clock clock, const char *name);

// Undoes one `tw_clock_hold`.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_clock_release(struct tw_kernel *kernel, struct tw_clock clock, const char *name);

// Moves a clock forward at once. The timers that this makes due expire in order, under the cap.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_clock_skip(struct tw_kernel *kernel, struct tw_clock clock, uint64_t by_ns);

// Fills in the defaults. `struct_size` is `sizeof *config`.
//
// Threads: any.
tw_result tw_timer_kind_config_defaults(struct tw_timer_kind_config *config, size_t struct_size);

// Declares a kind of timer.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_timer_kind_add(struct tw_kernel *kernel,
                            const struct tw_timer_kind_config *config,
                            struct tw_timer_kind *kind);

// Declares a kind of timer whose callback gets a step's expiries together, and so can fetch ahead what it
// needs. It is started, saved and replayed like any other kind, and a save loads into either form.
//
// Its timers take their turns under the cap like any others. The batched kinds are called after the step's
// other expiries, in the order in which they were added. A timer that is cancelled or moved before that is left
// out, and so is one whose object is gone. An array that the callback already holds does not change.
//
// Each scope's timers come in a call of their own. A repeating timer is in an array only once, so one that is
// behind comes again in the same step. `on_end` follows the call.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_timer_kind_add_batched(struct tw_kernel *kernel,
                                    const struct tw_timer_kind_config *config,
                                    tw_expiries_fn on_expiries,
                                    struct tw_timer_kind *kind);

// Starts a timer with a copy of `payload`, in constant time. It expires in the first step in which its
// clock is `delay_ns` or more from now, but never in the expiry phase that starts it.
//
// It ends with `scope`, unless that is null. `timer` may be null.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_timer_start(struct tw_kernel *kernel,
                         const struct tw_scope *scope,
                         struct tw_timer_kind kind,
                         uint64_t delay_ns,
                         const void *payload,
                         size_t size,
                         struct tw_timer *timer);

// Like `tw_timer_start`, and then again every `period_ns`, without drift, until it is cancelled. If it
// falls behind it expires once for each period, or if `coalescing` once, with the number that it missed.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_timer_start_repeating(struct tw_kernel *kernel,
                                   const struct tw_scope *scope,
                                   struct tw_timer_kind kind,
                                   uint64_t delay_ns,
                                   uint64_t period_ns,
                                   bool coalescing,
                                   const void *payload,
                                   size_t size,
                                   struct tw_timer *timer);

// How much of its clock's time a timer has to go, which is zero if it is overdue.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_timer_remaining(struct tw_kernel *kernel, struct tw_timer timer, uint64_t *remaining_ns);

// Moves a timer's next expiry to `delay_ns` from now. It keeps its handle, payload and period.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_timer_reschedule(struct tw_kernel *kernel, struct tw_timer timer, uint64_t delay_ns);

// Ends a timer, even one that is already due, in constant time.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_timer_cancel(struct tw_kernel *kernel, struct tw_timer timer);

// Starts to load a timer into the processor's cache, and changes nothing. Among very many timers, a callback that
// knows which it will cancel or move next can so overlap their cache misses. The timer may have ended.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_timer_prefetch(struct tw_kernel *kernel,
                            struct tw_timer timer);

// Cancels all timers of a kind, and tells how many unless `count` is null. It visits each timer.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_timer_cancel_kind(struct tw_kernel *kernel, struct tw_timer_kind kind, size_t *count);

// Likewise, for all timers that have this object at their `object_offset`, even if it is gone.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_timer_cancel_for_object(struct tw_kernel *kernel, struct tw_object object, size_t *count);

// Makes an object. The kernel keeps only whether it lives and what is marked on it.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_object_create(struct tw_kernel *kernel, struct tw_object *object);

// Ends an object, and forgets its unreported marks.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_object_destroy(struct tw_kernel *kernel, struct tw_object object);

// `TW_OK` if the object lives.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_object_check(struct tw_kernel *kernel, struct tw_object object);

// Says which parts of an object have changed, as bits whose meaning is the host's. Wait-free.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_object_mark(struct tw_kernel *kernel, struct tw_object object, uint32_t mask);

// Like `tw_object_mark`, but lock-free and dearer. The step that reports the mark also sees all that
// this thread wrote before it.
//
// Threads: any.
tw_result tw_object_mark_atomic(struct tw_kernel *kernel, struct tw_object object, uint32_t mask);

// The objects that the last step found marked, each once, in no particular order. The array lasts
// until this is next called.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_object_changes(struct tw_kernel *kernel, const struct tw_change **changes, size_t *count);

// Fills in the defaults. `struct_size` is `sizeof *config`.
//
// Threads: any.
tw_result tw_handler_config_defaults(struct tw_handler_config *config, size_t struct_size);

// Adds a handler, for rows to name.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_handler_add(struct tw_kernel *kernel, const struct tw_handler_config *config);

// The handle of a tag, whether or not a row serves it yet. It lasts through every reload.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_tag_get(struct tw_kernel *kernel, const char *name, struct tw_tag *tag);

// A tag's name.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_tag_name(struct tw_kernel *kernel, struct tw_tag tag, const char **name);

// Executes a tag now. `TW_OK` means that it was tried: `status` says how that went, and `reason` why,
// unless it is null.
//
// Between steps this has a recording store the whole state, which `tw_lane_push_trigger` does not.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_tag_execute(struct tw_kernel *kernel,
                         const struct tw_call *call,
                         tw_status *status,
                         const char **reason);

// Has each event whose name starts with the words of `prefix` execute the tag of its own name, if a row
// serves that, with itself as the payload. `listener` may be null.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_tag_trigger_on(struct tw_kernel *kernel, const char *prefix, struct tw_listener *listener);

// Lays a table over the earlier ones, or in the place of the one with its name. `text` is CSV, TOML or
// JSON, as a file would hold it. If it has any problem nothing changes, and the error lists them all.
//
// `warnings` gets a line for each row that overrides another, and so on, unless it is null.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_table_add(struct tw_kernel *kernel,
                       const char *name,
                       const void *text,
                       size_t size,
                       const char **warnings);

// Like `tw_table_add`, from a file, whose path is its name. Blocks on the disk.
//
// With `watch`, a thread reads the file whenever it changes, and the next step adopts it. A bad one
// is logged and raises "host.reload_failed", and the old table serves on.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_table_load(struct tw_kernel *kernel, const char *path, bool watch, const char **warnings);

// Removes a table, so that the rows which it hid serve again.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_table_remove(struct tw_kernel *kernel, const char *name);

// Enables or disables the row that has this very tag, until its table is next loaded.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_table_set_row_enabled(struct tw_kernel *kernel, const char *tag, bool enabled);

// Like `tw_table_load`, for a TOML file of variables, of the handlers' settings, and of the tables
// that it lists.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_config_load(struct tw_kernel *kernel, const char *path, bool watch, const char **warnings);

// Adds the built-in commands, and has the lines that lanes bring run. Adding or running a command
// between steps does this too.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_console_enable(struct tw_kernel *kernel);

// Adds a command. `help` is its line in the list that "help" gives.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_console_add_command(struct tw_kernel *kernel,
                                 const char *name,
                                 const char *help,
                                 tw_command_fn run,
                                 void *user,
                                 tw_destroy_fn destroy);

// Runs a line now, and gives its answer unless `answer` is null. Its first word is a command or a
// variable.
//
// Between steps this has a recording store the whole state, which `tw_lane_push_command` does not.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_console_run(struct tw_kernel *kernel, const char *line, const char **answer);

// Raises "console.line_printed" for each line of `text`, which the log gets too.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_console_print(struct tw_kernel *kernel, const char *text);

// Adds a variable that is true or false. `description` may be null.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_variable_add_bool(struct tw_kernel *kernel,
                               const char *name,
                               const char *description,
                               bool value,
                               const struct tw_variable **variable);

// Adds one that is a whole number from `min` to `max`.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_variable_add_integer(struct tw_kernel *kernel,
                                  const char *name,
                                  const char *description,
                                  int64_t value,
                                  int64_t min,
                                  int64_t max,
                                  const struct tw_variable **variable);

// Adds one that is a finite number from `min` to `max`.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_variable_add_number(struct tw_kernel *kernel,
                                 const char *name,
                                 const char *description,
                                 double value,
                                 double min,
                                 double max,
                                 const struct tw_variable **variable);

// Adds one that is text, of up to 4,096 bytes.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_variable_add_text(struct tw_kernel *kernel,
                               const char *name,
                               const char *description,
                               const char *value,
                               const struct tw_variable **variable);

// A variable's value, in one atomic load. One of another type gives `TW_ERROR_ARGUMENT`.
//
// Threads: any.
tw_result tw_variable_get_bool(const struct tw_variable *variable, bool *value);

// Likewise.
//
// Threads: any.
tw_result tw_variable_get_integer(const struct tw_variable *variable, int64_t *value);

// Likewise.
//
// Threads: any.
tw_result tw_variable_get_number(const struct tw_variable *variable, double *value);

// Likewise, but lock-free. It copies the text and a zero, or gives `TW_ERROR_TOO_LARGE`.
//
// Threads: any.
tw_result tw_variable_get_text(const struct tw_variable *variable, char *text, size_t capacity);

// Gives a variable a value as typed at the console. If that is refused, the old one stays.
//
// Threads: the tick thread, in a callback or not.
tw_result tw_variable_set(struct tw_kernel *kernel, const char *name, const char *value);

// Appends bytes.
//
// Threads: the tick thread, in the callback that got the writer.
tw_result tw_writer_add(struct tw_writer *writer, const void *data, size_t size);

// Fills in the defaults. `struct_size` is `sizeof *config`.
//
// Threads: any.
tw_result tw_section_config_defaults(struct tw_section_config *config, size_t struct_size);

// Makes a part of the host's world a part of saves, snapshots, journals and the state's hash.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_section_add(struct tw_kernel *kernel, const struct tw_section_config *config);

// Lets saves load that hold a section, a clock, a kind of timer, an event type or a handler which this
// build no longer has. What they hold under that name is dropped. Without this, they are refused.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_section_add_obsolete(struct tw_kernel *kernel, const char *name);

// Saves the clocks, the persistent timers, the objects, the random streams, the variables, the
// handlers' instances, the undelivered events and the sections. The old file stays whole until the new
// one is.
//
// With `wait` it blocks on the disk. Without, a thread writes the file, and "state.save_finished" tells
// how that went.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_save_write(struct tw_kernel *kernel, const char *path, bool wait);

// Reads and checks a whole save, and only then puts it in the place of the present state.
//
// Listeners, kinds, handlers and sections are code, which the host sets up as the saving run did.
// "scope.needed" asks it to open each saved scope that is not open, and "state.restored" follows.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_save_load(struct tw_kernel *kernel, const char *path);

// What `tw_save_write` would write, for a host with its own storage. The bytes last until this is next
// called.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_save_to_bytes(struct tw_kernel *kernel, const void **data, size_t *size);

// Like `tw_save_load`, from a save's bytes.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_save_load_bytes(struct tw_kernel *kernel, const void *data, size_t size);

// Takes a snapshot. Unlike a save, it has every timer and the tables.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_snapshot_take(struct tw_kernel *kernel, struct tw_snapshot **snapshot);

// Rolls back to a snapshot. Scopes that it lacks are ended, and later timers vanish without `on_end`.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_snapshot_restore(struct tw_kernel *kernel, const struct tw_snapshot *snapshot);

// Frees a snapshot. A null one is no error.
//
// Threads: any, one at a time.
tw_result tw_snapshot_destroy(struct tw_snapshot *snapshot);

// A hash of the state, which the same inputs make the same in every run. It takes time in proportion
// to the state.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_state_hash(struct tw_kernel *kernel, uint64_t *hash);

// Fills in the defaults. `struct_size` is `sizeof *config`.
//
// Threads: any.
tw_result tw_record_config_defaults(struct tw_record_config *config, size_t struct_size);

// Starts to write a journal, on a thread of its own, with the defaults if `config` is null. It holds
// the state now, and then each step's time and events and the host's calls between steps.
//
// Listeners are code, which the replay's host adds and removes as this one does.
//
// Nothing is overwritten. An earlier `match.journal` becomes `match.1.journal`, or takes the next higher
// number. A file of another sort, or one that is being recorded, is an error.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_record_start(struct tw_kernel *kernel, const char *path, const struct tw_record_config *config);

// Tells a recording that the host has changed a section since the last step. It
// then records the whole state, so a frequent change is better made by a listener or a module.
// The smallest sections, up to 16 KiB together, need no such call.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_record_note_change(struct tw_kernel *kernel);

// Ends the journal with a hash of the state, and blocks until all of it is on the disk.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_record_stop(struct tw_kernel *kernel);

// Opens a journal. This and the functions that play it block on the disk.
//
// Threads: any.
tw_result tw_replay_open(const char *path, struct tw_replay **replay, struct tw_error *error);

// Frees a replay. A null one is no error.
//
// Threads: any, one at a time.
tw_result tw_replay_destroy(struct tw_replay *replay);

// Describes a replay. `struct_size` is `sizeof *info`.
//
// Threads: any, one at a time.
tw_result tw_replay_describe(struct tw_replay *replay, struct tw_replay_info *info, size_t struct_size);

// Runs the next step and checks it, or at the end checks the last hash and sets `finished`. The first
// call gives the kernel the state that the recording began with.
//
// A fault that was recorded is repeated, and shows only in the report and the log. After
// `TW_ERROR_DIVERGED`, whose message names the step and the sections, the replay can go on.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_replay_step(struct tw_kernel *kernel, struct tw_replay *replay, bool *finished);

// Goes backward or forward to where `position` steps lie behind, from the nearest snapshot.
//
// Threads: the tick thread, but not in a callback.
tw_result tw_replay_seek(struct tw_kernel *kernel, struct tw_replay *replay, uint64_t position);

// Reads the statistics. It allocates, and takes a lock that no step takes. `struct_size` is
// `sizeof *stats`.
//
// Threads: any.
tw_result tw_stats_read(struct tw_kernel *kernel, struct tw_stats *stats, size_t struct_size);

// Likewise, for the lanes in use and the last 64 that finished, in the order of opening. It writes up
// to `capacity` of them, and `count` gets how many there are. `struct_size` is `sizeof *lanes`.
//
// Threads: any.
tw_result tw_stats_read_lanes(struct tw_kernel *kernel,
                              struct tw_lane_stats *lanes,
                              size_t struct_size,
                              size_t capacity,
                              size_t *count);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TICKWRIGHT_H */
