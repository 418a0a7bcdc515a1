# The tables that benches/publish writes. The input is the benchmark's lines, of any number of runs.

# The ratio to work toward, by case and peer.
def aims: {
  "step": {"best-parts": 1.3, "best-parts-sliced": 1.3}, "step-ordered": {"best-parts": 1, "best-parts-sliced": 1},
  "step-network": {"plain": 0.95},
  "handoff": {"rtrb": 1}, "sender": {"crossbeam-channel": 1.5},
  "dispatch-ordered": {"bevy-observers": 10}, "dispatch-batched": {"bevy-messages": 1.6}, "c-dispatch": {"entt-sigh": 1, "entt-trigger": 1},
  "timers-10k": {"hash-wheel-lazy": 1.1}, "timers-1m": {"hash-wheel-lazy": 1.1, "hash-wheel-sliced": 1.1},
  "timers-1m-tail": {"binary-heap": 5},
  "timers-scoped": {"plain": 0.95}, "timers-objects": {"plain": 0.95}, "timers-reschedule": {"plain": 0.95},
  "rollback": {"copies": 12}, "rollback-1m": {"copies": 100}, "rollback-small": {"copies": 1}, "step-tracked": {"untracked": 1},
  "parallel": {"serial": 1.9},
  "periodic": {"nexosim": 30}, "journal": {"unrecorded": 0.95},
  "replicate-scoped": {"bevy-replicon": 250}, "replicate-all": {"bevy-replicon": 40}, "replicate-bytes": {"bevy-replicon": 1.4},
  "replicate-budget": {"unlimited": 2}, "replicate-deltas": {"absolute": 3},
  "dirty": {"bitset-vec": 1}, "dirty-any-thread": {"bitset-vec": 0.7}
};

# The README's rows: the case, its work, and the peer that most teams would reach for.
def headlines: [
  ["step", "A whole step: 10,000 batched events, a million objects, a million batched timers", "bevy-stack"],
  ["step-ordered", "The same with ordered events, the default", null],
  ["handoff", "Handing an event to the tick thread", "crossbeam-channel"],
  ["dispatch-ordered", "Ordered dispatch", null],
  ["c-dispatch", "Ordered dispatch from C++", null],
  ["timers-1m", "A million pending timers, whose callback takes a slice", "tokio-delayqueue"],
  ["timers-1m-each", "The same with a callback for each, the default", "tokio-delayqueue"],
  ["dirty", "Marking and finding 1% of a million objects", "bevy-changed"],
  ["rollback", "Going back 8 steps and running 9, with 100,000 objects and as many timers", "bevy-ggrs"],
  ["replicate-scoped", "Replicating 10,000 objects to 64 clients, 500 each", null]
];

def peer_in_words: {
  "best-parts": "rtrb, a `match`, a lazy wheel and a bitset, with no checked handles",
  "best-parts-sliced": "rtrb, a `match`, a lazy wheel that fetches ahead and a bitset, with no checked handles",
  "bevy-stack": "Bevy, crossbeam and tokio",
  "rtrb": "rtrb, which carries one type",
  "bevy-observers": "Bevy's observers",
  "entt-sigh": "EnTT's signals, with no queue",
  "entt-trigger": "EnTT's `trigger`, with no queue",
  "hash-wheel-lazy": "A lazy hash wheel, with no handles or exact order",
  "hash-wheel-sliced": "A lazy hash wheel that fetches ahead, with no handles or exact order",
  "tokio-delayqueue": "tokio's `DelayQueue`",
  "bitset-vec": "A bitset, for one thread and with no masks",
  "bevy-changed": "Bevy's `Changed`",
  "copies": "Copies of plain arrays, hashed with XXH3",
  "bevy-ggrs": "bevy_ggrs",
  "bevy-replicon": "bevy_replicon"
}[.] // .;

def median: sort | .[length / 2 | floor];
def short: if . >= 20 then round elif . >= 2 then (. * 10 | round) / 10 else (. * 100 | round) / 100 end;
def row: "| " + join(" | ") + " |";
def header: row, "|" + (map("---|") | add);

# Each case in the benchmark's order, with its peers from the fastest to the slowest.
def cases:
  . as $lines
  | [reduce .[].case as $name ([]; if any(. == $name) then . else . + [$name] end) | .[] as $name
    | [$lines[] | select(.case == $name)] as $runs
    | { name: $name, unit: $runs[0].unit, ours: ([$runs[].ours] | median),
        peers: ([$runs[0].peers | keys[] as $peer | [$runs[] | .peers[$peer] / .ours]
          | {name: $peer, ratio: median, least: min, most: max}] | sort_by(.ratio)) }];

def full_table:
  (["case", "ours", "fastest peer", "ratio", "over the runs", "aim", "other peers"] | header),
  (cases[] | .name as $name | .peers[0] as $fastest
    | ["`\(.name)`", "\(.ours | short) \(.unit)"]
      + if $fastest then
          [$fastest.name, "**\($fastest.ratio | short)×**", "\($fastest.least | short)–\($fastest.most | short)",
           (aims[$name][$fastest.name] | if . then "\(.)×" else "" end),
           (.peers[1:] | map("\(.name) \(.ratio | short)") | join(", "))]
        else ["", "", "", "", ""] end
    | row);

def headline_table:
  cases as $cases
  | (["work", "the fastest peer", "ratio", "the usual choice", "ratio"] | header),
    (headlines[] as [$name, $work, $usual]
      | ($cases | map(select(.name == $name))[0] // error("the results lack \($name)")).peers as $peers
      | [$work] + ([$peers[0], ($peers | map(select(.name == $usual))[0])]
        | map(if . then (.name | peer_in_words), "\(.ratio | short)×" else "", "" end))
      | row);
