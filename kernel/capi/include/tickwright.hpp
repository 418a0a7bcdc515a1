// Tickwright for C++17: typed events, lambdas and RAII over tickwright.h, whose comments say what each
// call does and on which threads. For what is not wrapped, use `Kernel::get` and `Kernel::check`.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
// An exception that leaves a lambda never reaches the library: it becomes a fault, with its `what()`.
// A call that fails throws `Error`, or with exceptions disabled prints the message and aborts. Pushing
// and publishing, for which a refusal is ordinary, return their result instead.

#ifndef TICKWRIGHT_HPP
#define TICKWRIGHT_HPP

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tickwright.h"

namespace tickwright {

using Object = tw_object;
using Timer = tw_timer;
using Nanos = std::chrono::nanoseconds;

class Error : public std::runtime_error {
public:
    Error(tw_result result, const char *message) : std::runtime_error(message), result_(result) {}
    tw_result result() const noexcept { return result_; }

private:
    tw_result result_;
};

namespace detail {

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
[[noreturn]] inline void raise(tw_result result, const char *message) { throw Error(result, message); }

// Returns whether `work` ended without an exception.
template <class Work, class Report> bool contain(Work &&work, Report &&report) noexcept {
    try {
        work();
        return true;
    } catch (const std::exception &error) {
        report(error.what());
    } catch (...) {
        report("an exception that is no std::exception");
    }
    return false;
}
#else
[[noreturn]] inline void raise(tw_result, const char *message) {
    std::fprintf(stderr, "tickwright: %s\n", message);
    std::abort();
}

template <class Work, class Report> bool contain(Work &&work, Report &&) noexcept { return work(), true; }
#endif

template <class Work> bool as_fault(tw_kernel *kernel, Work &&work) noexcept {
    return contain(work, [=](const char *what) { tw_callback_fail(kernel, what); });
}

template <class Work> bool as_refusal(tw_error *error, Work &&work) noexcept {
    return contain(work, [=](const char *what) { std::snprintf(error->message, sizeof error->message, "%s", what); });
}

inline void check(tw_result result, const char *message = nullptr) {
    if (result != TW_OK) raise(result, message ? message : tw_result_message(result));
}

template <class T> void destroy(void *user) noexcept { delete static_cast<T *>(user); }

template <auto Destroy> struct Deleter {
    template <class T> void operator()(T *pointer) const noexcept { Destroy(pointer); }
};

// The bytes of a payload. A type with no members has none.
template <class T> constexpr size_t size_of = std::is_empty_v<T> ? 0 : sizeof(T);

// Padding would otherwise differ from run to run, and with it the state's hash.
template <class T> void zero_padding([[maybe_unused]] T &value) noexcept {
    static_assert(std::is_trivially_copyable_v<T>, "a payload is copied as plain bytes");
#if defined(__has_builtin)
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&value);
#endif
#endif
}

// A time in the past counts as none.
inline uint64_t nanos(Nanos time) noexcept { return time.count() < 0 ? 0 : static_cast<uint64_t>(time.count()); }

template <class T> struct Identity {
    using type = T;
};
// Leaves it to the handle to say what `T` is, so that a payload can be given in braces.
template <class T> using Payload = typename Identity<T>::type;

// The library cannot always end a listener or a scope at once. Until it has, this keeps the lambdas from
// being called with what they captured gone.
struct Life {
    bool has_ended = false;
    std::vector<std::weak_ptr<Life>> parts;

    void adopt(std::weak_ptr<Life> part) {
        if (parts.size() == parts.capacity()) {
            parts.erase(std::remove_if(parts.begin(), parts.end(), [](auto &it) { return it.expired(); }), parts.end());
            parts.reserve(2 * parts.size());
        }
        parts.push_back(std::move(part));
    }
    void end() noexcept {
        has_ended = true;
        for (auto &part : parts) {
            if (auto living = part.lock()) living->end();
        }
    }
};

// A lambda, which keeps itself until the library destroys its user data.
template <class F> struct Lambda : Life {
    F call;
    std::shared_ptr<Life> self;

    explicit Lambda(F &&call) : call(std::move(call)) {}
    static void destroy(void *user) noexcept { std::exchange(static_cast<Lambda *>(user)->self, nullptr); }
};

struct Shared {
    tw_kernel *kernel = nullptr;
    // Those whose owners were destroyed in a callback that cannot use the kernel, such as a section's.
    std::vector<tw_listener> ended_listeners;
    std::vector<tw_scope> ended_scopes;

    ~Shared() { tw_kernel_destroy(kernel); }
    void end(tw_listener listener) {
        if (tw_listener_remove(kernel, listener) == TW_ERROR_IN_CALLBACK) ended_listeners.push_back(listener);
    }
    void end(tw_scope scope) {
        if (tw_scope_end(kernel, scope) == TW_ERROR_IN_CALLBACK) ended_scopes.push_back(scope);
    }
    void catch_up() {
        for (tw_listener listener : std::exchange(ended_listeners, {})) end(listener);
        for (tw_scope scope : std::exchange(ended_scopes, {})) end(scope);
    }
};

// Ends what its handle stands for when it is destroyed, unless the kernel has gone first.
template <class Handle> class [[nodiscard]] Owned {
public:
    Owned() = default;
    Owned(std::weak_ptr<Shared> kernel, std::weak_ptr<Life> life, Handle handle) noexcept
        : kernel_(std::move(kernel)), life_(std::move(life)), handle_(handle) {}
    Owned(Owned &&other) noexcept
        : kernel_(std::move(other.kernel_)), life_(std::move(other.life_)), handle_(std::exchange(other.handle_, {})) {}
    Owned &operator=(Owned other) noexcept {
        std::swap(kernel_, other.kernel_);
        std::swap(life_, other.life_);
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~Owned() { end(); }

    void end() noexcept {
        auto kernel = std::exchange(kernel_, {}).lock();
        if (!kernel) return;
        auto life = life_;
        kernel->end(handle_);
        if (auto living = life.lock()) living->end();
    }
    // Leaves it to its scope or its kernel.
    void detach() noexcept { kernel_.reset(); }
    const Handle &get() const noexcept { return handle_; }
    const std::weak_ptr<Life> &life() const noexcept { return life_; }

private:
    std::weak_ptr<Shared> kernel_;
    std::weak_ptr<Life> life_;
    Handle handle_{};
};

} // namespace detail

// These two belong to the tick thread. Once one is destroyed, no listener that it owned is called. A scope
// that is destroyed in a callback ends a little later, so its clean-ups must not refer to its owner.
using Listener = detail::Owned<tw_listener>;
using Scope = detail::Owned<tw_scope>;

template <class T> struct EventType {
    tw_event_type handle{};
};

template <class T> struct TimerKind {
    tw_timer_kind handle{};
};

// What a batched kind's lambda is told, with each timer's payload by its place.
template <class T> struct Expiries : tw_expiries {
    T &operator[](size_t place) const noexcept { return *static_cast<T *>(timers[place].payload); }
};

// A scope, or by default none.
class Within {
public:
    Within() = default;
    Within(const Scope &scope) noexcept : scope_(scope.get()), life_(scope.life()) {}
    Within(tw_scope scope) noexcept : scope_(scope) {}
    const tw_scope *get() const noexcept { return scope_ ? &*scope_ : nullptr; }

private:
    friend class Kernel;
    std::optional<tw_scope> scope_;
    std::weak_ptr<detail::Life> life_;
};

// An array that the kernel owns.
template <class T> struct Span {
    const T *data;
    size_t size;
    const T *begin() const noexcept { return data; }
    const T *end() const noexcept { return data + size; }
};

inline tw_kernel_config kernel_defaults() {
    tw_kernel_config config;
    detail::check(tw_kernel_config_defaults(&config, sizeof config));
    return config;
}

inline tw_timer_kind_config timer_kind_defaults() {
    tw_timer_kind_config config;
    detail::check(tw_timer_kind_config_defaults(&config, sizeof config));
    return config;
}

class Batch {
public:
    Batch() {
        tw_batch *batch;
        detail::check(tw_batch_create(&batch));
        batch_.reset(batch);
    }
    template <class T> void add(EventType<T> type, detail::Payload<T> event) {
        detail::zero_padding(event);
        detail::check(tw_batch_add(get(), type.handle, &event, detail::size_of<T>));
    }
    void clear() noexcept { tw_batch_clear(get()); }
    size_t size_bytes() const {
        size_t size;
        return detail::check(tw_batch_size(get(), &size)), size;
    }
    tw_batch *get() const noexcept { return batch_.get(); }

private:
    std::unique_ptr<tw_batch, detail::Deleter<tw_batch_destroy>> batch_;
};

// Move it to its producer's thread. It may outlive its kernel.
class Lane {
public:
    explicit Lane(tw_lane *lane) noexcept : lane_(lane) {}

    template <class T> [[nodiscard]] tw_result push(EventType<T> type, detail::Payload<T> event) noexcept {
        detail::zero_padding(event);
        return tw_lane_push(get(), type.handle, &event, detail::size_of<T>);
    }
    template <class T> [[nodiscard]] tw_result push_blocking(EventType<T> type, detail::Payload<T> event) noexcept {
        detail::zero_padding(event);
        return tw_lane_push_blocking(get(), type.handle, &event, detail::size_of<T>);
    }
    [[nodiscard]] tw_result push(Batch &batch) noexcept { return tw_lane_push_batch(get(), batch.get(), false); }
    [[nodiscard]] tw_result push_blocking(Batch &batch) noexcept { return tw_lane_push_batch(get(), batch.get(), true); }
    [[nodiscard]] tw_result push_command(const char *line) noexcept { return tw_lane_push_command(get(), line); }
    void close() noexcept { tw_lane_close(get()); }
    tw_lane *get() const noexcept { return lane_.get(); }

private:
    std::unique_ptr<tw_lane, detail::Deleter<tw_lane_destroy>> lane_;
};

using Snapshot = std::unique_ptr<tw_snapshot, detail::Deleter<tw_snapshot_destroy>>;
using Replay = std::unique_ptr<tw_replay, detail::Deleter<tw_replay_destroy>>;

inline Replay open_replay(const char *path) {
    tw_replay *replay;
    tw_error error;
    detail::check(tw_replay_open(path, &replay, &error), error.message);
    return Replay(replay);
}

// Destroying it, which none of its own callbacks may do, calls no lambda.
// `shutdown` first delivers what the lanes have accepted.
class Kernel {
public:
    explicit Kernel(const tw_kernel_config &config = kernel_defaults()) {
        tw_error error;
        detail::check(tw_kernel_create(&config, &kernel_->kernel, &error), error.message);
    }
    Kernel(Kernel &&) noexcept = default;
    Kernel &operator=(Kernel &&) noexcept = default;

    tw_kernel *get() const noexcept { return kernel_ ? kernel_->kernel : nullptr; }
    // For the result of any function of the tick thread.
    void check(tw_result result) const {
        if (result != TW_OK) detail::raise(result, tw_kernel_error(get()));
    }

    // Stepping. After a fault these throw once the step is whole. By default the kernel has then halted.

    const tw_step_report &step(Nanos elapsed) {
        return catch_up(), check(tw_kernel_step(get(), detail::nanos(elapsed))), report();
    }
    const tw_step_report &step() { return step(period()); }
    const tw_step_report &close_lanes() { return catch_up(), check(tw_kernel_close_lanes(get())), report(); }
    const tw_step_report &shutdown() { return catch_up(), check(tw_kernel_shutdown(get())), report(); }
    const tw_step_report &report() const { return *ask<const tw_step_report *>(tw_kernel_report); }
    uint32_t steps_due(Nanos frame) {
        uint32_t steps;
        return check(tw_kernel_steps_due(get(), detail::nanos(frame), &steps, nullptr)), steps;
    }
    Nanos period() const { return Nanos(ask<uint64_t>(tw_kernel_period)); }
    uint64_t tick() const { return ask<uint64_t>(tw_kernel_tick); }
    uint64_t random() { return ask<uint64_t>(tw_kernel_random); }
    // Any thread.
    tw_stats stats() const {
        tw_stats stats;
        return detail::check(tw_stats_read(get(), &stats, sizeof stats)), stats;
    }
    // `run()`
    template <class F> void add_module(const char *name, F run) {
        check(tw_module_add(get(), name, call<F>, new F(std::move(run)), detail::destroy<F>));
    }

    // Events.

    template <class T> EventType<T> add_event(const char *name, uint32_t target_offset = TW_NO_OFFSET) {
        static_assert(std::is_trivially_copyable_v<T>, "an event is copied as plain bytes");
        tw_event_config config;
        detail::check(tw_event_config_defaults(&config, sizeof config));
        config.name = name;
        config.size = detail::size_of<T>;
        config.alignment = alignof(T);
        config.target_offset = target_offset;
        return {ask<tw_event_type>(tw_event_register, &config)};
    }
    // `listen(const T &)`
    template <class T, class F> Listener on(EventType<T> type, F listen, int32_t priority = 0) {
        return on(Within(), type, std::move(listen), priority);
    }
    template <class T, class F> Listener on(Within scope, EventType<T> type, F listen, int32_t priority = 0) {
        auto lambda = keep(std::move(listen), scope);
        tw_listener_fn call = hear<F, T, void>;
        return {kernel_, lambda, ask<tw_listener>(tw_listener_add, scope.get(), type.handle, priority, call, lambda.get(), lambda->destroy)};
    }
    // `listen(const tw_any_event &)`
    template <class F> Listener on_topic(const char *prefix, F listen, Within scope = {}) {
        auto lambda = keep(std::move(listen), scope);
        tw_topic_fn call = hear<F, tw_any_event, tw_any_event>;
        return {kernel_, lambda, ask<tw_listener>(tw_topic_listen, scope.get(), prefix, call, lambda.get(), lambda->destroy)};
    }
    template <class T> [[nodiscard]] tw_result publish(EventType<T> type, detail::Payload<T> event) noexcept {
        detail::zero_padding(event);
        return tw_event_publish(get(), type.handle, &event, detail::size_of<T>);
    }
    template <class T> [[nodiscard]] tw_result publish(Within scope, EventType<T> type, detail::Payload<T> event) noexcept {
        detail::zero_padding(event);
        return tw_event_publish_in(get(), scope.get(), type.handle, &event, detail::size_of<T>);
    }
    void stop_event() { check(tw_event_stop(get())); }
    Scope open_scope(const char *name, Within parent = {}, bool loading = false) {
        tw_scope scope = ask<tw_scope>(tw_scope_open, parent.get(), name, loading);
        // A clean-up that does nothing has the scope keep its `Life`.
        auto life = keep(nullptr, parent);
        check(tw_scope_on_end(get(), scope, [](tw_kernel *, void *) {}, life.get(), life->destroy));
        return {kernel_, life, scope};
    }
    // `clean_up()`
    template <class F> void on_end(const Scope &scope, F clean_up) {
        check(tw_scope_on_end(get(), scope.get(), call<F>, new F(std::move(clean_up)), detail::destroy<F>));
    }
    // Any thread.
    Lane open_lane(const char *name, size_t capacity_bytes = 0, uint32_t shared_rings = 0) {
        tw_lane_config config;
        detail::check(tw_lane_config_defaults(&config, sizeof config));
        config.name = name;
        config.capacity_bytes = capacity_bytes;
        config.shared_rings = shared_rings;
        tw_lane *lane;
        tw_error error;
        detail::check(tw_lane_open(get(), &config, &lane, &error), error.message);
        return Lane(lane);
    }

    // Timers. Those that return a `bool` say whether the handle was current.

    // `expire(T &, const tw_expiry &)`. Of the options, `clock`, `object_offset` and `persistent` count.
    template <class T, class F>
    TimerKind<T> add_timer_kind(const char *name, F expire, const tw_timer_kind_config &options = timer_kind_defaults()) {
        tw_timer_kind_config config = timer_kind<T>(name, std::move(expire), options);
        config.on_expiry = [](tw_kernel *kernel, void *user, const tw_expiry *expiry) noexcept {
            T &payload = *static_cast<T *>(expiry->payload);
            detail::as_fault(kernel, [&] { (*static_cast<F *>(user))(payload, *expiry); });
            detail::zero_padding(payload);
        };
        return {ask<tw_timer_kind>(tw_timer_kind_add, &config)};
    }
    // `expire(const Expiries<T> &)`, with the same options.
    template <class T, class F>
    TimerKind<T> add_batched_timer_kind(const char *name, F expire, const tw_timer_kind_config &options = timer_kind_defaults()) {
        tw_timer_kind_config config = timer_kind<T>(name, std::move(expire), options);
        tw_expiries_fn call = [](tw_kernel *kernel, void *user, const tw_expiries *expiries) noexcept {
            const Expiries<T> due{*expiries};
            detail::as_fault(kernel, [&] { (*static_cast<F *>(user))(due); });
            for (size_t place = 0; place < due.count; place++) detail::zero_padding(due[place]);
        };
        return {ask<tw_timer_kind>(tw_timer_kind_add_batched, &config, call)};
    }
    template <class T> Timer start(TimerKind<T> kind, Nanos delay, detail::Payload<T> payload, Within scope = {}) {
        detail::zero_padding(payload);
        return ask<Timer>(tw_timer_start, scope.get(), kind.handle, detail::nanos(delay), &payload, detail::size_of<T>);
    }
    template <class T> Timer start_repeating(TimerKind<T> kind, Nanos period, detail::Payload<T> payload, Within scope = {}) {
        detail::zero_padding(payload);
        uint64_t every = detail::nanos(period);
        return ask<Timer>(tw_timer_start_repeating, scope.get(), kind.handle, every, every, false, &payload, detail::size_of<T>);
    }
    bool reschedule(Timer timer, Nanos delay) { return was_current(tw_timer_reschedule(get(), timer, detail::nanos(delay))); }
    bool cancel(Timer timer) { return was_current(tw_timer_cancel(get(), timer)); }
    void prefetch(Timer timer) const noexcept { tw_timer_prefetch(get(), timer); }

    // Objects, likewise.

    Object create_object() { return ask<Object>(tw_object_create); }
    bool destroy_object(Object object) { return was_current(tw_object_destroy(get(), object)); }
    bool is_alive(Object object) const { return was_current(tw_object_check(get(), object)); }
    bool mark(Object object, uint32_t mask) { return was_current(tw_object_mark(get(), object, mask)); }
    // Any thread.
    bool mark_atomic(Object object, uint32_t mask) noexcept { return tw_object_mark_atomic(get(), object, mask) == TW_OK; }
    Span<tw_change> changes() {
        Span<tw_change> changes;
        return check(tw_object_changes(get(), &changes.data, &changes.size)), changes;
    }

    // Handlers and the console. Tables return their warnings.

    // `run(const tw_call &, const char *args) -> tw_status`
    template <class F> void add_handler(const char *name, F run) {
        tw_handler_config config;
        detail::check(tw_handler_config_defaults(&config, sizeof config));
        config.name = name;
        config.run = [](tw_kernel *kernel, void *user, const tw_call *call, const char *args, void *) noexcept {
            tw_status status = TW_STATUS_FAILED;
            detail::as_fault(kernel, [&] { status = (*static_cast<F *>(user))(*call, args); });
            return status;
        };
        config.user = new F(std::move(run));
        config.destroy = detail::destroy<F>;
        check(tw_handler_add(get(), &config));
    }
    std::string add_table(const char *name, std::string_view text) {
        return ask<const char *>(tw_table_add, name, text.data(), text.size());
    }
    std::string load_table(const char *path, bool watch = false) { return ask<const char *>(tw_table_load, path, watch); }
    tw_tag tag(const char *name) { return ask<tw_tag>(tw_tag_get, name); }
    tw_status execute(tw_tag tag, Object instigator = {}, Object target = {}) {
        tw_call call{tag, instigator, target, {}, nullptr, 0};
        tw_status status;
        return check(tw_tag_execute(get(), &call, &status, nullptr)), status;
    }
    // `run(const char *args) -> std::string`. An exception is the command's error, and no fault.
    template <class F> void add_command(const char *name, const char *help, F run) {
        tw_command_fn call = [](tw_kernel *kernel, void *user, const char *args) noexcept {
            auto explain = [=](const char *text) { tw_callback_explain(kernel, text); };
            return detail::contain([&] { explain(std::string((*static_cast<F *>(user))(args)).c_str()); }, explain);
        };
        check(tw_console_add_command(get(), name, help, call, new F(std::move(run)), detail::destroy<F>));
    }
    std::string run_command(const char *line) { return ask<const char *>(tw_console_run, line); }

    // State. What a section refers to must last as long as the kernel is used.

    template <class T> void add_section(const char *name, uint32_t version, T &block) {
        static_assert(std::is_trivially_copyable_v<T>, "a block is copied as plain bytes");
        tw_section_config config = section(name, version);
        config.block = &block;
        config.block_size = sizeof block;
        check(tw_section_add(get(), &config));
    }
    // `write(const T &) -> std::string` and `parse(uint32_t version, std::string_view) -> T`. An exception
    // of either refuses the whole save or load.
    template <class T, class Write, class Parse>
    void add_section(const char *name, uint32_t version, T &state, Write write, Parse parse) {
        static_assert(std::is_nothrow_move_assignable_v<T>, "once a load is checked, it cannot fail");
        struct Parts {
            T &state;
            Write write;
            Parse parse;
            std::optional<T> parsed;
        };
        tw_section_config config = section(name, version);
        config.write = [](void *user, tw_writer *writer, tw_error *error) noexcept {
            return detail::as_refusal(error, [&] {
                Parts &parts = *static_cast<Parts *>(user);
                const std::string bytes = parts.write(std::as_const(parts.state));
                detail::check(tw_writer_add(writer, bytes.data(), bytes.size()));
            });
        };
        config.check = [](void *user, uint32_t stored, const void *data, size_t size, tw_error *error) noexcept {
            Parts &parts = *static_cast<Parts *>(user);
            std::string_view bytes(static_cast<const char *>(data), size);
            return detail::as_refusal(error, [&] { parts.parsed.emplace(parts.parse(stored, bytes)); });
        };
        config.read = [](void *user, uint32_t, const void *, size_t) noexcept {
            Parts &parts = *static_cast<Parts *>(user);
            parts.state = std::move(*parts.parsed);
            parts.parsed.reset();
        };
        config.user = new Parts{state, std::move(write), std::move(parse), std::nullopt};
        config.destroy = detail::destroy<Parts>;
        check(tw_section_add(get(), &config));
    }
    void save(const char *path, bool wait = true) { check(tw_save_write(get(), path, wait)); }
    void load(const char *path) { check(tw_save_load(get(), path)), catch_up(); }
    Snapshot snapshot() { return Snapshot(ask<tw_snapshot *>(tw_snapshot_take)); }
    void restore(const Snapshot &snapshot) { check(tw_snapshot_restore(get(), snapshot.get())), catch_up(); }
    uint64_t state_hash() { return ask<uint64_t>(tw_state_hash); }
    void record(const char *path) { check(tw_record_start(get(), path, nullptr)); }
    void stop_recording() { check(tw_record_stop(get())); }
    // False at the end.
    bool step(const Replay &replay) { return !ask<bool>(tw_replay_step, replay.get()); }

private:
    // Calls a function whose last parameter is its answer.
    template <class Answer, class Function, class... Args> Answer ask(Function function, Args... args) const {
        Answer answer{};
        return check(function(get(), args..., &answer)), answer;
    }

    template <class F> static std::shared_ptr<detail::Lambda<F>> keep(F call, const Within &scope) {
        auto lambda = std::make_shared<detail::Lambda<F>>(std::move(call));
        if (auto owner = scope.life_.lock()) owner->adopt(lambda);
        lambda->self = lambda;
        return lambda;
    }

    template <class F, class Event, class Given> static void hear(tw_kernel *kernel, void *user, const Given *event) noexcept {
        auto &lambda = *static_cast<detail::Lambda<F> *>(user);
        if (!lambda.has_ended) detail::as_fault(kernel, [&] { lambda.call(*static_cast<const Event *>(event)); });
    }

    void catch_up() {
        if (kernel_) kernel_->catch_up();
    }

    template <class F> static void call(tw_kernel *kernel, void *user) noexcept {
        detail::as_fault(kernel, *static_cast<F *>(user));
    }

    bool was_current(tw_result result) const {
        if (result == TW_ERROR_STALE || result == TW_ERROR_NULL) return false;
        return check(result), true;
    }

    // All but the callback. It must be given to the library, which then owns `expire`.
    template <class T, class F> static tw_timer_kind_config timer_kind(const char *name, F expire, const tw_timer_kind_config &options) {
        static_assert(sizeof(T) <= TW_MAX_TIMER_PAYLOAD && alignof(T) <= 8, "too large for a timer's payload");
        tw_timer_kind_config config = timer_kind_defaults();
        config.clock = options.clock;
        config.object_offset = options.object_offset;
        config.persistent = options.persistent;
        config.name = name;
        config.payload_size = detail::size_of<T>;
        config.user = new F(std::move(expire));
        config.destroy = detail::destroy<F>;
        return config;
    }

    static tw_section_config section(const char *name, uint32_t version) {
        tw_section_config config;
        detail::check(tw_section_config_defaults(&config, sizeof config));
        config.name = name;
        config.version = version;
        return config;
    }

    std::shared_ptr<detail::Shared> kernel_ = std::make_shared<detail::Shared>();
};

} // namespace tickwright

#endif // TICKWRIGHT_HPP
