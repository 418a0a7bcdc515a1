// `dispatch-ordered` in C++: through Tickwright's C interface and its wrapper, and through EnTT's
// signals and `trigger`. Each listener is a function of its own, and all pick an event's type by the same switch.

#include <cstdint>
#include <entt/signal/dispatcher.hpp>
#include <entt/signal/sigh.hpp>
#include <tickwright.hpp>
#include <tuple>

namespace {

constexpr size_t TYPES = 64, LISTENERS = 4;

struct Body {
    uint64_t key, amount;
};

struct Planned {
    uint8_t type;
    Body body;
};

template <size_t Type> struct Typed : Body {};

struct Counters {
    uint64_t values[TYPES][LISTENERS];

    template <size_t Type, size_t Listener> void add(const Typed<Type> &event) {
        values[Type][Listener] += event.amount ^ event.key;
    }
};

template <size_t N> using Index = std::integral_constant<size_t, N>;

template <class F, size_t... N> void each(std::index_sequence<N...>, F visit) { (visit(Index<N>()), ...); }
template <size_t Count, class F> void each(F visit) { each(std::make_index_sequence<Count>(), visit); }

#define CASE(N) case N: send(Index<N>(), event->body); break;
#define CASES_4(N) CASE(N) CASE(N + 1) CASE(N + 2) CASE(N + 3)
#define CASES_16(N) CASES_4(N) CASES_4(N + 4) CASES_4(N + 8) CASES_4(N + 12)

template <class F> void send_each(const Planned *events, size_t count, F send) {
    for (const Planned *event = events; event < events + count; event++) {
        switch (event->type) { CASES_16(0) CASES_16(16) CASES_16(32) CASES_16(48) }
    }
}

std::string name_of(size_t type) { return "bench.type_" + std::to_string(type); }

struct Bus {
    Counters counters{};
    virtual ~Bus() = default;
    virtual void frame(const Planned *events, size_t count) = 0;
};

struct Plain : Bus {
    tickwright::Kernel kernel;
    tw_event_type types[TYPES];

    template <size_t Type, size_t Listener> static void listen(tw_kernel *, void *counters, const void *event) {
        static_cast<Counters *>(counters)->add<Type, Listener>(*static_cast<const Typed<Type> *>(event));
    }

    Plain() {
        each<TYPES>([&](auto type) {
            constexpr size_t TYPE = decltype(type)::value;
            types[TYPE] = kernel.add_event<Body>(name_of(TYPE).c_str()).handle;
            each<LISTENERS>([&](auto listener) {
                tw_listener_fn call = listen<TYPE, listener()>;
                kernel.check(tw_listener_add(kernel.get(), nullptr, types[TYPE], 0, call, &counters, nullptr, nullptr));
            });
        });
    }

    void frame(const Planned *events, size_t count) override {
        send_each(events, count, [&](auto type, Body body) {
            kernel.check(tw_event_publish(kernel.get(), types[type()], &body, sizeof(Body)));
        });
        kernel.step();
    }
};

template <size_t... N> std::tuple<tickwright::EventType<Typed<N>>...> types_of(std::index_sequence<N...>);

struct Wrapped : Bus {
    tickwright::Kernel kernel;
    decltype(types_of(std::make_index_sequence<TYPES>())) types;

    Wrapped() {
        each<TYPES>([&](auto type) {
            using Event = Typed<decltype(type)::value>;
            std::get<type()>(types) = kernel.add_event<Event>(name_of(type()).c_str());
            each<LISTENERS>([&](auto listener) {
                kernel.on(std::get<decltype(type)::value>(types), [this](const Event &event) {
                    counters.add<decltype(type)::value, decltype(listener)::value>(event);
                }).detach();
            });
        });
    }

    void frame(const Planned *events, size_t count) override {
        send_each(events, count, [&](auto type, Body body) {
            kernel.check(kernel.publish(std::get<type()>(types), {body}));
        });
        kernel.step();
    }
};

// The caller keeps a signal for each type, which spares EnTT its look-up.
template <size_t... N> std::tuple<entt::sigh<void(const Typed<N> &)>...> signals_of(std::index_sequence<N...>);

struct Signals : Bus {
    decltype(signals_of(std::make_index_sequence<TYPES>())) signals;

    Signals() {
        each<TYPES>([&](auto type) {
            each<LISTENERS>([&](auto listener) {
                constexpr size_t TYPE = decltype(type)::value;
                entt::sink{std::get<TYPE>(signals)}.template connect<&Counters::add<TYPE, listener()>>(counters);
            });
        });
    }

    void frame(const Planned *events, size_t count) override {
        send_each(events, count, [&](auto type, Body body) { std::get<type()>(signals).publish(Typed<type()>{body}); });
    }
};

struct Trigger : Bus {
    entt::dispatcher dispatcher;

    Trigger() {
        each<TYPES>([&](auto type) {
            each<LISTENERS>([&](auto listener) {
                constexpr size_t TYPE = decltype(type)::value;
                dispatcher.sink<Typed<TYPE>>().template connect<&Counters::add<TYPE, listener()>>(counters);
            });
        });
    }

    void frame(const Planned *events, size_t count) override {
        send_each(events, count, [&](auto type, Body body) { dispatcher.trigger(Typed<type()>{body}); });
    }
};

} // namespace

extern "C" {
void *bus_create_plain() noexcept { return static_cast<Bus *>(new Plain); }
void *bus_create_wrapped() noexcept { return static_cast<Bus *>(new Wrapped); }
void *bus_create_signals() noexcept { return static_cast<Bus *>(new Signals); }
void *bus_create_trigger() noexcept { return static_cast<Bus *>(new Trigger); }
void bus_destroy(void *bus) noexcept { delete static_cast<Bus *>(bus); }
const void *bus_counters(void *bus) noexcept { return &static_cast<Bus *>(bus)->counters; }
void bus_frame(void *bus, const void *events, size_t count) noexcept {
    static_cast<Bus *>(bus)->frame(static_cast<const Planned *>(events), count);
}
}
